// @ts-check
/* exported trackAnimations */

/**
 * Without frames an animation never ends, and a page may be waiting for one.
 * Finding them means computing every element's style, so that is done only if
 * something could be waiting.
 *
 * @param {ReturnType<typeof trackListeners>} listeners
 */
function trackAnimations(listeners) {
  let scripted = false;
  for (const [owner, name] of /** @type {[any, string][]} */ ([[Element, "animate"], [Element, "getAnimations"], [Animation, "play"]])) {
    const method = owner.prototype[name];
    /** @param {unknown[]} args */
    owner.prototype[name] = function (...args) {
      scripted = true;
      return method.apply(this, args);
    };
  }

  const listened = () => scripted || listeners.of("animationend", "transitionend").length > 0;

  function handled() {
    let reactProps = "";
    for (const element of /** @type {NodeListOf<HTMLElement & Record<string, any>>} */ (document.querySelectorAll("*"))) {
      reactProps ||= Object.keys(element).find((key) => key.startsWith("__reactProps")) ?? "";
      const props = element[reactProps];
      if (element.onanimationend || element.ontransitionend || props?.onAnimationEnd || props?.onTransitionEnd) return true;
    }
    return false;
  }

  return {
    /** Computes styles as a frame would, since a transition starts from the last that were computed. */
    startFrame() {
      if (listened()) document.getAnimations();
    },

    /** Ends the animations that would end, with their events. Reports whether there was one. */
    finish() {
      if (!listened() && !handled()) return false;
      const ending = document.getAnimations().filter((animation) =>
        animation.playState === "running" && animation.playbackRate !== 0 && Number.isFinite(animation.effect?.getComputedTiming().endTime));
      for (const animation of ending) {
        const { target, pseudoElement } = /** @type {KeyframeEffect} */ (animation.effect);
        const init = { bubbles: true, pseudoElement: pseudoElement ?? "" };
        animation.finish();
        animation.dispatchEvent(new AnimationPlaybackEvent("finish"));
        if (animation instanceof CSSAnimation) {
          target?.dispatchEvent(new AnimationEvent("animationend", { ...init, animationName: animation.animationName }));
        } else if (animation instanceof CSSTransition) {
          target?.dispatchEvent(new TransitionEvent("transitionend", { ...init, propertyName: animation.transitionProperty }));
        }
      }
      return ending.length > 0;
    },
  };
}
