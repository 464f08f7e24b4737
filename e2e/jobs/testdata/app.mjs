// An app with two jobs. One says where it runs, and ends once the file that its payload
// names exists. With no payload it ends at once. The other keeps the event loop.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

let hasSpun = false;

// spin computes for that many milliseconds. For any other text it blocks, and uses no CPU.
function spin(milliseconds) {
  if (!hasSpun) console.log(`spinning in ${process.pid} at a niceness of ${process.env.NICENESS}`);
  hasSpun = true;
  if (!Number(milliseconds)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  for (const from = process.cpuUsage(); ; ) {
    const { user, system } = process.cpuUsage(from);
    if (user + system >= 1000 * Number(milliseconds)) return;
  }
}

const server = createServer(async (request, response) => {
  const body = await text(request);
  response.setHeader("content-type", "text/plain");
  if (request.url === "/jobs/hold") {
    response.write(`attempt ${request.headers["brim-job-attempt"]} in ${process.pid}\n`);
    while (body && !existsSync(body) && !response.destroyed) await sleep(20);
    response.end("end\n");
  } else if (request.url === "/jobs/spin") {
    spin(body);
    response.end();
  } else if (request.url === "/enqueue") {
    response.end(execFileSync("brim", ["enqueue", "holds", "--whole"], { input: body }));
  } else if (request.url === "/settings") {
    response.end(JSON.stringify({ Hub: process.env.BRIM_HUB, Token: process.env.BRIM_TOKEN, Secret: process.env.BRIM_SECRET }));
  } else if (request.url === "/address") {
    response.end(address);
  } else {
    response.end(`${process.pid}`);
  }
}).listen(process.env.PORT);
const { address } = server.address();
