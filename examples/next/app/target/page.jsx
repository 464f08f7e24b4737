// @ts-check
import { headers } from "next/headers";

// proxy.js rewrites /rewritten to this page.
export default async function Target() {
  const sent = await headers();
  return <p>{`Reached at ${sent.get("x-forwarded-proto")}://${sent.get("host")}`}</p>;
}
