// @ts-check
/* exported trackScrolling */

/**
 * Scrolls what the page listens to, and nothing else: scrolling needs layout,
 * which costs as much as all the rest of a render.
 *
 * @param {() => Promise<void>} pause Lets the page react to one step.
 */
function trackScrolling(pause) {
  const MAX_STEPS = 20;
  /** @type {Set<EventTarget>} */
  const listened = new Set();
  /** How far down each box has been scrolled. @type {Map<Element, number>} */
  const reached = new Map();

  const { addEventListener } = EventTarget.prototype;
  /** @this {EventTarget | undefined} @param {Parameters<typeof addEventListener>} args */
  EventTarget.prototype.addEventListener = function (...args) {
    const target = this ?? window;
    if (args[0] === "scroll" || args[0] === "scrollend") {
      // React listens on its root for every event there is, in the capture phase.
      const captures = typeof args[2] === "object" ? args[2]?.capture : args[2];
      if (!(captures && target instanceof Element)) listened.add(target);
    }
    addEventListener.apply(target, args);
  };

  function boxes() {
    const page = listened.has(window) || listened.has(document) || window.onscroll || document.onscroll;
    return [page && document.scrollingElement, ...listened].filter((box) => box instanceof Element);
  }

  /** @param {Element} box @param {number} top */
  function scroll(box, top) {
    box.scrollTo({ top, behavior: "instant" });
    const target = box === document.scrollingElement ? document : box;
    for (const type of ["scroll", "scrollend"]) target.dispatchEvent(new Event(type, { bubbles: target === document }));
    return pause();
  }

  return {
    /** Scrolls through whatever is new. Reports whether there was any. */
    async down() {
      let moved = false;
      for (const box of boxes()) {
        const from = reached.get(box) ?? 0;
        const end = box.scrollHeight - box.clientHeight;
        if (end <= from && (reached.has(box) || box !== document.scrollingElement)) continue;
        const stride = Math.max(box.clientHeight, (end - from) / MAX_STEPS, 1);
        let top = from;
        do await scroll(box, (top = Math.min(top + stride, end)));
        while (top < end);
        reached.set(box, end);
        moved = true;
      }
      return moved;
    },

    /** Returns to the top, as a visitor would first see the page. Reports whether that moved anything. */
    async up() {
      const scrolled = [...reached.keys()].filter((box) => box.scrollTop > 0);
      for (const box of scrolled) await scroll(box, 0);
      return scrolled.length > 0;
    },
  };
}
