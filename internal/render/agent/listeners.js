// @ts-check
/* global after, builtIn */
/* exported trackListeners */

/** Notes what listens for the events that a page gets only if brim brings them about. */
function trackListeners() {
  const TYPES = [
    "scroll", "scrollend", "captured scroll", "animationstart", "animationend", "transitionrun", "transitionstart", "transitionend", "endEvent",
    "load", "loadend", "readystatechange", "error", "message", "contentvisibilityautostatechange",
  ];
  /** A target with listeners for this many events is a framework's root, which listens for all there are. */
  const DELEGATES = 60;
  /** @type {Map<string, Set<EventTarget>>} */
  const targets = new Map(TYPES.map((type) => [type, new Set()]));
  /** The bound listeners that the running script has added: whether each was the first of its type. @type {Map<EventTarget, Map<string, boolean>>} */
  const burst = new Map();
  let delegated = false;
  /**
   * The listeners for an animation's end that have not been removed. Serving one takes
   * real frames, and most are gone once their transition is over.
   * @type {Map<string, WeakMap<EventTarget, {capture: Set<unknown>, bubble: Set<unknown>}>>}
   */
  const endings = new Map(["animationend", "transitionend"].map((type) => [type, new WeakMap()]));
  /** @param {any} options */
  const captures = (options) => Boolean(typeof options === "object" ? options?.capture : options);

  /** Reports whether a bound listener is one of a framework's. @param {EventTarget} target @param {string} type */
  function delegates(target, type) {
    // Such a framework listens on every image too, whether or not the app does.
    if (delegated && target instanceof HTMLImageElement && hasProperties(target)) return true;
    if (burst.size === 0) builtIn.queueMicrotask(() => burst.clear());
    const types = burst.get(target) ?? new Map();
    burst.set(target, types);
    if (types.has(type)) return types.size >= DELEGATES && type !== "scroll";
    types.set(type, !targets.get(type)?.has(target));
    if (types.size === DELEGATES) {
      delegated = true;
      for (const [earlier, first] of types) if (first) targets.get(earlier)?.delete(target);
    }
    return types.size >= DELEGATES;
  }

  after(EventTarget.prototype, ["addEventListener"], (_, receiver, [type, listener, options]) => {
    const target = receiver ?? window;
    const bound = typeof listener === "function" && String(listener.name).startsWith("bound ");
    if (bound && delegates(target, type)) return;
    targets.get(type)?.add(target);
    if (type === "scroll" && !bound && captures(options)) targets.get("captured scroll")?.add(target);
    const ofType = endings.get(type);
    if (!ofType) return;
    const kept = ofType.get(target) ?? { capture: new Set(), bubble: new Set() };
    ofType.set(target, kept);
    kept[captures(options) ? "capture" : "bubble"].add(listener);
  });
  after(EventTarget.prototype, ["removeEventListener"], (_, receiver, [type, listener, options]) => {
    const target = receiver ?? window;
    const kept = endings.get(type)?.get(target);
    if (!kept) return;
    kept[captures(options) ? "capture" : "bubble"].delete(listener);
    if (kept.capture.size + kept.bubble.size === 0) targets.get(type)?.delete(target);
  });

  /** @param {object} element */
  const hasProperties = (element) => Object.keys(element).length > 0;

  /**
   * Reports whether an element has a handler that was not added as a listener. A
   * framework that delegates events keeps them in an object on the element.
   * @param {any} element
   * @param {string} name As in onAnimationEnd.
   */
  const hasHandler = (element, name) =>
    Boolean(element[name.toLowerCase()]) || (delegated && Object.values(element).some((kept) => typeof kept?.[name] === "function"));

  return {
    hasHandler,
    /** @param {string[]} types */
    of: (...types) => types.flatMap((type) => [...(targets.get(type) ?? [])]),
    /** @param {any} target @param {string[]} types */
    hears: (target, ...types) => types.some((type) => targets.get(type)?.has(target) || target[`on${type}`]),
  };
}
