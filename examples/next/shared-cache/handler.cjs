// @ts-check
// The cache handler to name in next.config.mjs. The work is in shared.cjs.
//
// Next also bundles a handler into middleware and edge routes, which have no
// cache directory. They get no cache, as they do by default.
const SharedCache = process.env.NEXT_RUNTIME === "edge" ? undefined : require("./shared.cjs");

const noCache = {
  get: async () => null,
  set: async () => {},
  revalidateTag: async () => {},
  resetRequestCache: () => {},
};

/** @param {ConstructorParameters<typeof import("./shared.cjs")>[0]} context */
module.exports = function CacheHandler(context) {
  return SharedCache && context.serverDistDir ? new SharedCache(context) : noCache;
};
