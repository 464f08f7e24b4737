// @ts-check
import { cacheTag } from "next/cache";
import { connection } from "next/server";

async function version() {
  "use cache";
  cacheTag("version");
  return crypto.randomUUID();
}

// Each worker has its own copy of a "use cache" value, but all drop it together.
export default async function Cached() {
  await connection();
  return <p>{`Version ${await version()}`}</p>;
}
