// @ts-check
// The protocol's reference server with its file store: node server.js PORT DIR
import { DurableStreamTestServer } from "@durable-streams/server";

const [port, dataDir] = process.argv.slice(2);
await new DurableStreamTestServer({ host: "127.0.0.1", port: Number(port), dataDir }).start();
