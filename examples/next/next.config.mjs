// @ts-check
import { join } from "node:path";

export default {
  // The one line that several workers need.
  cacheHandler: join(import.meta.dirname, "shared-cache/handler.cjs"),

  output: "standalone",
  outputFileTracingRoot: import.meta.dirname,
  experimental: { useCache: true },
};
