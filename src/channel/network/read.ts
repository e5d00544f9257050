import type { IncomingMessage } from "node:http";
import { mebibyte } from "../../api/quantity.ts";
import { bodyOf } from "./http-client.ts";
import { bounded, readAll, tooLarge } from "./limits.ts";

/** The body of a successful answer. `what` names it if it is too large. */
export function boundedBody(
  response: IncomingMessage,
  what: string,
  limit: number,
  success?: number,
): AsyncIterable<Buffer> {
  return bounded(bodyOf(response, success), limit, () => tooLarge(what, limit));
}

export function readBody(response: IncomingMessage, what: string, limit: number, success?: number): Promise<Buffer> {
  return readAll(boundedBody(response, what, limit, success));
}

/** A small answer of an API. */
export async function readJson(response: IncomingMessage, success?: number): Promise<unknown> {
  return parseJson(await readBody(response, "its answer", mebibyte, success));
}

/** The parser's own message would quote the text, which may hold a token. */
export function parseJson(bytes: Buffer): unknown {
  try {
    return JSON.parse(bytes.toString());
  } catch {
    throw new Error("its answer is not JSON; check the URL");
  }
}
