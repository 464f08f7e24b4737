// @ts-check
/* exported standInForFrames */

/**
 * Stands in for everything that a browser does only when it draws a frame, so
 * that it need draw none. Layout then happens only if the page asks for it.
 *
 * @param {ReturnType<typeof trackTimers>} timers
 * @param {() => void} startFrame
 */
function standInForFrames(timers, startFrame) {
  const FRAME = 16;

  window.requestAnimationFrame = (callback) => timers.set(callback, () => {
    startFrame();
    callback(performance.now());
  }, FRAME);
  window.requestIdleCallback = (callback) => timers.set(callback, () => {
    const end = performance.now() + 50;
    callback({ didTimeout: false, timeRemaining: () => Math.max(0, end - performance.now()) });
  }, FRAME);
  window.cancelAnimationFrame = window.cancelIdleCallback = timers.clear;

  // Pages check for view transitions, and update at once without them.
  Reflect.deleteProperty(Document.prototype, "startViewTransition");
  Reflect.deleteProperty(Element.prototype, "startViewTransition");

  HTMLImageElement.prototype.decode = function () {
    return new Promise((resolve, reject) => {
      const settle = () => (this.naturalWidth ? resolve() : reject(new DOMException("The image cannot be decoded.", "EncodingError")));
      if (this.complete) settle();
      for (const type of ["load", "error"]) this.addEventListener(type, settle, { once: true });
    });
  };

  /** @type {Set<Observer>} */
  const observers = new Set();

  /** What the two kinds of observer share: targets, and what each was last told. */
  class Observer {
    /** @type {Map<Element, unknown>} */
    #targets = new Map();
    #callback;
    #look;

    /**
     * @param {Function} callback
     * @param {(target: Element, last: any) => {state: unknown, batches: object[]} | undefined} look
     */
    constructor(callback, look) {
      this.#callback = callback;
      this.#look = look;
    }

    /** @param {Element} target */
    observe(target) {
      if (!this.#targets.has(target)) this.#targets.set(target, undefined);
      observers.add(this);
    }

    /** @param {Element} target */
    unobserve(target) {
      this.#targets.delete(target);
    }

    disconnect() {
      this.#targets.clear();
      observers.delete(this);
    }

    /** Queues the observer's news, and reports whether it had any. @param {Observer} observer */
    static notify(observer) {
      /** @type {{target: Element}[][]} */
      const batches = [];
      for (const [target, last] of observer.#targets) {
        const news = observer.#look(target, last);
        if (!news) continue;
        observer.#targets.set(target, news.state);
        news.batches.forEach((entry, i) => (batches[i] ??= []).push(/** @type {any} */ (entry)));
      }
      batches.forEach((batch, i) => timers.set(Observer.notify, () => {
        const entries = batch.filter((entry) => observer.#targets.has(entry.target));
        if (entries.length) observer.#callback.call(observer, entries, observer);
      }, i * FRAME));
      return batches.length > 0;
    }
  }

  /** @param {Element} target @param {boolean} isIntersecting */
  const intersection = (target, isIntersecting) => ({
    target,
    isIntersecting,
    isVisible: isIntersecting,
    intersectionRatio: Number(isIntersecting),
    time: performance.now(),
    get boundingClientRect() { return target.getBoundingClientRect(); },
    get intersectionRect() { return target.getBoundingClientRect(); },
    get rootBounds() { return new DOMRect(0, 0, innerWidth, innerHeight); },
  });

  /** Counts the elements beside a target, which for a feed's sentinel are the feed. @param {Element} target */
  const neighbours = (target) => (target.parentElement?.getElementsByTagName("*").length ?? 0) - target.getElementsByTagName("*").length;

  /** Everything that is displayed is in view. */
  class IntersectionObserver extends Observer {
    /** @param {Function} callback @param {IntersectionObserverInit} [options] */
    constructor(callback, options) {
      super(callback, (target, last) => {
        // A sentinel that more content has pushed down leaves the view, and is scrolled to again.
        const state = target.nextElementSibling?.nextElementSibling ? 0 : neighbours(target);
        if (state <= last || !target.checkVisibility()) return undefined;
        const entries = last === undefined ? [true] : [false, true];
        return { state, batches: entries.map((inView) => intersection(target, inView)) };
      });
      this.root = options?.root ?? null;
      this.rootMargin = options?.rootMargin ?? "0px 0px 0px 0px";
      this.thresholds = [options?.threshold ?? 0].flat();
    }

    takeRecords() {
      return [];
    }
  }

  class ResizeObserver extends Observer {
    /** @param {Function} callback */
    constructor(callback) {
      super(callback, (target, last) => {
        const outer = target.getBoundingClientRect();
        const state = `${outer.width}x${outer.height}`;
        if (state === (last ?? "0x0")) return undefined;
        const style = getComputedStyle(target);
        const [top, right, bottom, left] = [style.paddingTop, style.paddingRight, style.paddingBottom, style.paddingLeft].map(parseFloat);
        const contentRect = new DOMRect(left, top, (target.clientWidth || outer.width) - left - right, (target.clientHeight || outer.height) - top - bottom);
        const [contentBoxSize, borderBoxSize] = [contentRect, outer].map((box) => [{ inlineSize: box.width, blockSize: box.height }]);
        return { state, batches: [{ target, contentRect, contentBoxSize, borderBoxSize, devicePixelContentBoxSize: contentBoxSize }] };
      });
    }
  }
  Object.assign(window, { IntersectionObserver, ResizeObserver });

  return {
    /** Tells observers what they have not seen. Reports whether there was anything. */
    notifyObservers: () => [...observers].filter(Observer.notify).length > 0,
  };
}
