// @ts-check
// The site. It keeps no state, so any of brim's workers can take any request.
// Only it holds the hub's token; a browser gets a link to one stream.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

/** @typedef {{status?: number, headers?: Record<string, string>, body?: string | Buffer}} Reply */

const maxFormBytes = 64 * 1024;

/** @type {(name: string, type: string) => Reply} */
const file = (name, type) => ({ headers: { "content-type": type }, body: readFileSync(new URL(name, import.meta.url)) });

const files = new Map([
  ["/", file("page.html", "text/html; charset=utf-8")],
  ["/page.mjs", file("page.mjs", "text/javascript")],
]);

/**
 * Calls the hub. It gives null for what the hub does not have.
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
async function hub(path, body) {
  const reply = await fetch(`${process.env.BRIM_HUB}/v1${path}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${process.env.BRIM_TOKEN}`, "content-type": "application/json" },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(10_000),
  });
  const content = await reply.text();
  if (reply.status === 404) return null;
  if (!reply.ok) throw new Error(`the hub answered ${reply.status}: ${content}`);
  return JSON.parse(content);
}

/**
 * Enqueues a question, and sends the browser to its answer's own address. Job ids
 * can be guessed, so the address also holds a random key.
 * @param {import("node:http").IncomingMessage} request
 * @returns {Promise<Reply>}
 */
async function ask(request) {
  if (!(Number(request.headers["content-length"]) <= maxFormBytes)) return { status: 413, body: "Ask something shorter." };
  const question = new URLSearchParams(await text(request)).get("question")?.trim();
  if (!question) return { status: 400, body: "Type a question first." };
  const key = randomUUID();
  const { jobs } = await hub("/queue/answers/jobs", { jobs: [{ payload: question, key }] });
  return { status: 303, headers: { location: `/?id=${jobs[0].id}&key=${key}` } };
}

/**
 * Gives a job's state and, once it has started, a link to its latest attempt's output.
 * @param {URLSearchParams} query
 * @returns {Promise<Reply>}
 */
async function describe(query) {
  const id = query.get("id") ?? "";
  const job = /^[1-9]\d{0,14}$/.test(id) && (await hub(`/queue/answers/jobs/${id}`));
  if (!job || job.key !== query.get("key")) return { status: 404, body: "There is no such answer." };
  const link = job.output ? (await hub("/links", { stream: job.output, ttl_seconds: 600 })).url : undefined;
  return {
    headers: { "content-type": "application/json", "cache-control": "no-store" },
    body: JSON.stringify({ state: job.state, output: job.output, link }),
  };
}

/**
 * @param {import("node:http").IncomingMessage} request
 * @returns {Promise<Reply>}
 */
async function route(request) {
  const { pathname, searchParams } = new URL(request.url ?? "/", "http://site");
  if (pathname === "/ask" && request.method === "POST") return ask(request);
  if (pathname === "/job") return describe(searchParams);
  return files.get(pathname) ?? { status: 404, body: "There is no such page." };
}

createServer(async (request, response) => {
  const { status, headers, body } = await route(request).catch((error) => {
    console.error(error);
    return /** @type {Reply} */ ({ status: 503, body: "The site cannot answer now. Try again." });
  });
  response.writeHead(status ?? 200, { "content-type": "text/plain; charset=utf-8", ...headers }).end(body);
}).listen(Number(process.env.PORT), process.env.HOST);
