// @ts-check

export const config = { runtime: "edge" };

export default function edge() {
  return new Response("Hello from the edge runtime");
}
