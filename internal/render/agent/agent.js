// @ts-check
/* global prepareSnapshot, standInForFrames, trackAnimations, trackListeners, trackScrolling, trackTimers, trackWork */
/* exported startAgent */

/**
 * The part of brim that runs inside each page, before the page's own scripts.
 * brim follows the page's requests, and asks the agent about everything else.
 *
 * @param {{horizon: number, rounds: number, waitFor: string, remove: string[], maxSize: number}} options
 */
function startAgent(options) {
  if (window === window.top && location.protocol === "about:") return; // between pages
  const QUIET = 40;
  const PATIENCE = 1000;
  const { setTimeout, MutationObserver, Promise } = window;
  const postTask = scheduler.postTask.bind(scheduler);
  const timers = trackTimers(options.horizon);
  const listeners = trackListeners();
  const animations = trackAnimations(listeners);
  const frames = standInForFrames(timers, animations.startFrame);

  // The page gets no chance to write anything on its way out.
  for (const type of ["beforeunload", "pagehide", "unload", "visibilitychange"]) {
    addEventListener(type, (event) => event.isTrusted && event.stopImmediatePropagation(), true);
  }
  Reflect.deleteProperty(window, "fetchLater");
  if (window !== window.top) return;

  // These two belong to the tab, so clearing the origin's data may miss them.
  window.name = "";
  try {
    sessionStorage.clear();
  } catch {
    // A sandboxed document has no storage.
  }

  /**
   * Waits, then waits until the thread has nothing else to do, however slowly it is running.
   * @param {number} delay
   * @returns {Promise<void>}
   */
  const rest = (delay) => new Promise((resolve) => setTimeout(() => postTask(resolve, { priority: "background" }), delay));

  const work = trackWork();
  const scrolling = trackScrolling(listeners, () => rest(20));
  const serialize = prepareSnapshot(options.remove);

  let thrown = "";
  addEventListener("error", (event) => (thrown ||= event.message ?? ""));
  addEventListener("unhandledrejection", (event) => (thrown ||= String(event.reason)));

  const flag = () => /** @type {{prerenderReady?: unknown}} */ (window).prerenderReady;

  /** Names what the page has yet to do of its own accord, if anything. */
  function busyWith() {
    if (document.readyState !== "complete") return "the load event";
    if (timers.busy()) return "a timer";
    return work.pending > 0 ? "storage, a worker or another background task" : "";
  }

  /** Names the signal that was promised and has not come, if any. */
  function promised() {
    if (flag() === false) return "window.prerenderReady";
    return options.waitFor && !document.querySelector(options.waitFor) ? `the selector ${options.waitFor}` : "";
  }

  const size = () => document.getElementsByTagName("*").length + (document.body?.textContent?.length ?? 0);

  let sizeAtLastTurns = -1;
  /** The page was still growing when a limit was reached. */
  let endless = false;

  /**
   * Gives repeating timers a few last turns, and more while they add content.
   * One may be polling for what has just arrived, or rendering in slices.
   */
  async function lastTurns() {
    if (sizeAtLastTurns >= 0 && size() <= sizeAtLastTurns && !timers.hasNovel()) return false;
    if (!timers.turn()) return false;
    let largest = (sizeAtLastTurns = size());
    let fruitless = 0;
    do {
      await rest(0);
      const now = size();
      fruitless = now > largest ? 0 : fruitless + 1;
      largest = Math.max(largest, now);
    } while (fruitless < 3 && timers.turn());
    endless ||= fruitless === 0 && timers.hasParked();
    return true;
  }

  /** Does what a patient visitor would. Reports whether there was anything to do. */
  async function reveal() {
    return [frames.notifyObservers(), animations.finish(), await scrolling.down(), await lastTurns()].includes(true);
  }

  let rounds = 0;
  let atEnd = false;

  function snapshot() {
    const page = { waitingFor: promised() || busyWith(), thrown, endless, notJSON: work.notJSON, ...serialize() };
    if (page.blank) page.thrown ||= work.parseError;
    const declared = flag() === true || options.waitFor;
    const early = page.blank && !declared && timers.hasAny() && !document.querySelector("img, canvas, video, iframe, object, embed");
    return page.html.length > options.maxSize ? { tooLarge: true } : { ...page, early };
  }

  const agent = {
    snapshot,

    /** For a page that is still busy: returns its snapshot if it has said itself that it is ready. */
    snapshotIfDeclared() {
      if (!promised()) return flag() === true ? snapshot() : null;
      // It may never come to rest, so it cannot wait for advance to help it on.
      timers.renew();
      frames.notifyObservers();
      return null;
    },

    /**
     * Reports whether the page came to rest within a second. Changes to the
     * document that nothing accounts for, such as a live feed's, delay that
     * but do not prevent it.
     */
    async settle() {
      /** @type {boolean} */
      let changed;
      const observer = new MutationObserver(() => {
        changed = true;
        observer.disconnect();
      });
      for (let waited = 0; ; waited += QUIET) {
        const { messages } = work;
        const wasBusy = busyWith();
        changed = false;
        observer.observe(document, { subtree: true, childList: true, characterData: true });
        await rest(QUIET);
        observer.disconnect();
        const busy = Boolean(wasBusy || busyWith());
        if (!busy && !changed && messages === work.messages) return true;
        if (waited >= PATIENCE) return !busy;
      }
    },

    /** Moves a page that is at rest one step on, or returns its snapshot if there is none left. */
    async advance() {
      if (!atEnd && (await reveal())) {
        atEnd = ++rounds > options.rounds;
        endless ||= atEnd;
        return null;
      }
      if (promised()) {
        timers.renew();
        return null;
      }
      if (!atEnd && (await scrolling.up())) {
        atEnd = true;
        return null;
      }
      return snapshot();
    },
  };
  Object.defineProperty(window, "__brim", { value: agent });
}
