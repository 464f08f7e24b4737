// @ts-check
import { NextResponse } from "next/server";

/** @param {import("next/server").NextRequest} request */
export function proxy(request) {
  return NextResponse.rewrite(new URL("/target", request.url));
}

export const config = { matcher: "/rewritten" };
