// @ts-check
// Runs an unmodified server under node:cluster, with one ceiling on requests in
// flight divided between the workers: node cluster.mjs WORKERS CEILING SCRIPT
import cluster from "node:cluster";
import { Server } from "node:http";
import { pathToFileURL } from "node:url";

const [workers, ceiling, script] = process.argv.slice(2);

if (cluster.isPrimary) {
  for (let i = 0; i < Number(workers); i++) cluster.fork();
} else {
  let room = Number(ceiling) / Number(workers);
  const emit = Server.prototype.emit;
  /** @type {(this: Server, event: string, ...args: any[]) => boolean} */
  Server.prototype.emit = function (event, ...args) {
    if (event === "request") {
      /** @type {import("node:http").ServerResponse} */
      const response = args[1];
      if (room < 1) {
        response.writeHead(503, { "Retry-After": "1" }).end();
        return true;
      }
      room--;
      response.once("close", () => room++);
    }
    return Reflect.apply(emit, this, [event, ...args]);
  };
  await import(pathToFileURL(script).href);
}
