// @ts-check
/* exported trackTimers */

/**
 * @typedef {object} Timer
 * @property {() => void} run
 * @property {number} delay
 * @property {boolean} repeats
 * @property {{spent: number}} chain Timers that run the same code at a like delay.
 * @property {number} start What the chain had spent when this timer was set.
 * @property {boolean} novel Its chain is spent, but by other callers than this one.
 * @property {number} [handle] The browser's timer, unless this one is parked.
 */

/**
 * Replaces the page's timers with ones that tell pending work from repetition.
 *
 * A short timer is work. A chain of them, or an interval, is work for its first
 * second; after that it is parked, and runs only when it is given a turn. Time
 * is counted as the sum of delays and not by the clock, so a starved CPU
 * changes nothing.
 *
 * @param {number} horizon The longest delay that counts as short.
 */
function trackTimers(horizon) {
  const ALLOWANCE = 1000;
  const LIMIT = 4000;
  const { setTimeout, clearTimeout } = window;
  /** @type {Map<number, Timer>} */
  const timers = new Map();
  /** @type {Map<string, {spent: number}>} */
  const chains = new Map();
  /** @type {Set<string>} */
  const callers = new Set();
  let lastId = 0;
  // Nobody waits for a frame inside the page, or would give it a turn.
  const parks = window === window.top;

  /**
   * @param {Function} source The page's callback, which names the chain.
   * @param {() => void} run
   * @param {unknown} after
   */
  function set(source, run, after, repeats = false) {
    const delay = Math.max(0, Number(after) | 0);
    const name = Math.clz32(delay) + Function.prototype.toString.call(source);
    const chain = chains.get(name) ?? { spent: 0 };
    chains.set(name, chain);
    /** @type {Timer} */
    const timer = { run, delay, repeats, chain, start: 0, novel: parks && chain.spent >= ALLOWANCE && isNewCaller() };
    timers.set(++lastId, timer);
    arm(lastId, timer);
    return lastId;
  }

  /**
   * Unrelated timers share a chain if they share a callback, as they do behind a
   * sleep function or an error reporter's wrapper. Only the stack tells them apart.
   */
  function isNewCaller() {
    const [caller] = String(new Error().stack).split("at async");
    return callers.size < callers.add(caller).size;
  }

  /** @param {number} id @param {Timer} timer */
  function arm(id, timer) {
    timer.start = timer.chain.spent;
    const spent = timer.start + (timer.repeats ? timer.delay : 0);
    const parked = parks && timer.delay <= horizon && spent >= ALLOWANCE;
    timer.handle = parked ? undefined : setTimeout(fire, timer.delay, id, timer);
  }

  /** @param {number} id @param {Timer} timer */
  function fire(id, timer) {
    timer.chain.spent = Math.max(timer.chain.spent, timer.start + Math.max(timer.delay, 4));
    timer.novel = false;
    if (timer.repeats) arm(id, timer);
    else timers.delete(id);
    timer.run();
  }

  /** @param {unknown} id */
  function clear(id) {
    clearTimeout(timers.get(Number(id))?.handle);
    timers.delete(Number(id));
  }

  /** @param {boolean} repeats */
  const setter = (repeats) =>
    /** @param {unknown} handler @param {unknown} delay @param {unknown[]} args */
    (handler, delay, ...args) => {
      const callback = typeof handler === "function" ? handler : () => (0, eval)(String(handler));
      return set(callback, () => callback.apply(window, args), delay, repeats);
    };
  Object.assign(window, { setTimeout: setter(false), setInterval: setter(true), clearTimeout: clear, clearInterval: clear });

  const parked = () => [...timers].filter(([, timer]) => timer.handle === undefined);

  return {
    set,
    clear,
    /** Reports whether a short timer is still to fire. */
    busy: () => [...timers.values()].some((timer) => timer.handle !== undefined && timer.delay <= horizon),
    hasAny: () => timers.size > 0,
    hasParked: () => parked().length > 0,
    hasNovel: () => parked().some(([, timer]) => timer.novel),
    /** Runs each parked timer once, without its delay. Reports whether there was one. */
    turn() {
      const due = parked().filter(([, timer]) => timer.novel || timer.chain.spent < LIMIT);
      for (const [id, timer] of due) timer.handle = setTimeout(fire, 0, id, timer);
      return due.length > 0;
    },
    /** Gives every chain a new allowance. */
    renew() {
      for (const chain of chains.values()) chain.spent = 0;
      for (const [id, timer] of parked()) {
        timer.start = 0;
        timer.handle = setTimeout(fire, timer.delay, id, timer);
      }
    },
  };
}
