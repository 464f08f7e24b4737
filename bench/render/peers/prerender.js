// @ts-check
// npm's prerender server, with the plugins that remove scripts and read its meta tags.
// Usage: node prerender.js BROWSER PORT DEBUGGING_PORT
// @ts-expect-error The package has no types.
import prerender from "prerender";

const [chromeLocation, port, debuggingPort] = process.argv.slice(2);
const server = prerender({
  chromeLocation,
  host: "127.0.0.1",
  port: Number(port),
  browserDebuggingPort: Number(debuggingPort),
  extraChromeFlags: ["--disable-background-networking", "--disable-component-update", ...(process.getuid?.() === 0 ? ["--no-sandbox"] : [])],
});
server.use(prerender.removeScriptTags());
server.use(prerender.httpHeaders());
server.start();
