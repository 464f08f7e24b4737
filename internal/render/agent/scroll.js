// @ts-check
/* exported trackScrolling */

/**
 * Scrolls what the page listens to, and nothing else: scrolling needs layout,
 * which costs as much as all the rest of a render. A page that has measured
 * nothing can go only by the scroll position, so it is just told a large one.
 *
 * @param {ReturnType<typeof trackListeners>} listeners
 * @param {() => Promise<void>} pause Lets the page react to one step.
 */
function trackScrolling(listeners, pause) {
  const MAX_STEPS = 20;
  const FAR = 1e6;
  /** How far down each box has been scrolled. @type {Map<Element, number>} */
  const reached = new Map();
  let measured = false;
  /** The position that the page is told, while it is not the real one. @type {number | undefined} */
  let pretended;

  /**
   * @param {object} owner
   * @param {string[]} names
   * @param {(receiver: unknown) => number | undefined} answer Its result replaces the real one.
   */
  function intercept(owner, names, answer) {
    for (const name of names) {
      const descriptor = /** @type {PropertyDescriptor} */ (Object.getOwnPropertyDescriptor(owner, name));
      const part = descriptor.get ? "get" : "value";
      const real = descriptor[part];
      Object.defineProperty(owner, name, {
        ...descriptor,
        [part]() {
          return answer(this) ?? real.call(this);
        },
      });
    }
  }
  const measuring = () => void (measured = true);
  intercept(Element.prototype, ["getBoundingClientRect", "getClientRects", "clientHeight", "scrollHeight"], measuring);
  intercept(HTMLElement.prototype, ["offsetHeight", "offsetTop"], measuring);

  /** @param {EventTarget} target */
  function announce(target) {
    for (const type of ["scroll", "scrollend"]) target.dispatchEvent(new Event(type, { bubbles: target === document }));
    return pause();
  }

  /** @param {number} top */
  function pretend(top) {
    if (pretended === undefined) {
      intercept(window, ["scrollY", "pageYOffset"], () => pretended);
      intercept(Element.prototype, ["scrollTop"], (box) => (box === document.scrollingElement ? pretended : undefined));
    }
    pretended = top;
    return announce(document);
  }

  /** @param {Element} box @param {number} top */
  function scroll(box, top) {
    box.scrollTo({ top, behavior: "instant" });
    return announce(box === document.scrollingElement ? document : box);
  }

  /** Scrolls through whatever is new in a box. Reports whether there was any. @param {Element} box */
  async function scrollThrough(box) {
    let top = reached.get(box) ?? 0;
    const end = box.scrollHeight - box.clientHeight;
    if (end <= top && (reached.has(box) || box !== document.scrollingElement)) return false;
    const stride = Math.max(box.clientHeight, (end - top) / MAX_STEPS, 1);
    do await scroll(box, (top = Math.min(top + stride, end)));
    while (top < end);
    reached.set(box, end);
    return true;
  }

  return {
    /** Scrolls on. Reports whether there was anywhere to go. */
    async down() {
      const targets = listeners.of("scroll", "scrollend");
      const boxes = targets.filter((target) => target instanceof Element);
      const page = targets.includes(window) || targets.includes(document) || window.onscroll || document.onscroll;
      if (page && !measured && boxes.length === 0) {
        if (pretended !== undefined) return false;
        await pretend(FAR);
        return true;
      }
      pretended = undefined;
      if (page && document.scrollingElement) boxes.unshift(document.scrollingElement);
      let moved = false;
      for (const box of boxes) moved = (await scrollThrough(box)) || moved;
      return moved;
    },

    /** Returns to the top, as a visitor would first see the page. Reports whether that moved anything. */
    async up() {
      const scrolled = [...reached.keys()].filter((box) => box.scrollTop > 0);
      for (const box of scrolled) await scroll(box, 0);
      if (!pretended) return scrolled.length > 0;
      await pretend(0);
      return true;
    },
  };
}
