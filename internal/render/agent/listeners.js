// @ts-check
/* exported trackListeners */

/** Notes what listens for the events that only a frame would send. */
function trackListeners() {
  /** @type {Map<string, Set<EventTarget>>} */
  const targets = new Map(["scroll", "scrollend", "animationend", "transitionend"].map((type) => [type, new Set()]));

  const { addEventListener } = EventTarget.prototype;
  /** @this {EventTarget | undefined} @param {Parameters<typeof addEventListener>} args */
  EventTarget.prototype.addEventListener = function (...args) {
    const target = this ?? window;
    const known = targets.get(args[0]);
    // React listens on its root for every event there is, through bound functions.
    const byReact = known && typeof args[1] === "function" && args[1].name.startsWith("bound ") &&
      Object.keys(target).some((key) => key.startsWith("_reactListening"));
    if (!byReact) known?.add(target);
    addEventListener.apply(target, args);
  };

  return {
    /** @param {string[]} types */
    of: (...types) => types.flatMap((type) => [...(targets.get(type) ?? [])]),
  };
}
