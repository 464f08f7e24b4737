// @ts-check
import { unstable_cache } from "next/cache";
import { connection } from "next/server";

const version = unstable_cache(async () => crypto.randomUUID(), ["version"], { tags: ["version"] });

// A dynamic page over the data cache, which fetch uses too.
export default async function Tagged() {
  await connection();
  return <p>{`Version ${await version()}`}</p>;
}
