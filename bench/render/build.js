// @ts-check
// Bundles one site for production. Usage: node build.js SITE OUTDIR
import { readFileSync } from "node:fs";
import { build } from "esbuild";
import { compile } from "svelte/compiler";

const [site, outdir] = process.argv.slice(2);
await build({
  entryPoints: [`sites/${site}/main.js`],
  outdir,
  bundle: true,
  minify: true,
  splitting: true,
  format: "esm",
  conditions: ["production"],
  plugins: [{
    name: "svelte",
    setup: (bundler) => bundler.onLoad({ filter: /\.svelte$/ }, ({ path }) => ({
      contents: compile(readFileSync(path, "utf8"), { filename: path, css: "injected" }).js.code,
    })),
  }],
});
