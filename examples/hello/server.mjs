// @ts-check
// A plain Node server that knows nothing of brim: it only listens on $PORT.
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

/**
 * Keeps the CPU busy, as rendering a large page does.
 * @param {number} ms
 */
function render(ms) {
  const start = process.cpuUsage();
  for (let used = 0; used < ms * 1000; ) {
    for (let i = 0; i < 1000; i++) JSON.stringify({ i });
    const { user, system } = process.cpuUsage(start);
    used = user + system;
  }
}

/** @type {Map<string, () => unknown>} */
const pages = new Map([
  ["/", () => {}],
  ["/costly", () => render(100)],
  ["/waiting", () => sleep(200)],
]);

createServer(async (request, response) => {
  const page = pages.get(request.url?.split("?")[0] ?? "/");
  await page?.();
  response.writeHead(page ? 200 : 404, { "content-type": "text/plain; charset=utf-8" });
  response.end(
    `Hello from worker ${process.env.WEB_WORKER_INDEX ?? 0} (pid ${process.pid}).\n` +
      "Try /costly (100 ms of CPU) and /waiting (200 ms of waiting).\n",
  );
}).listen(Number(process.env.PORT ?? 3000), process.env.HOST ?? "localhost");
