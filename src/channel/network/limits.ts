import { Problem } from "../../api/problem.ts";
import { inMebibytes } from "../../manifest/limits.ts";

/** How long a server may say nothing, and how long one request may take in all. */
export const networkLimits = { idleMilliseconds: 30_000, requestMilliseconds: 600_000, redirects: 5 } as const;

export function idleTimeoutError(): Error {
  return new Error(`no answer within ${networkLimits.idleMilliseconds / 1000} s`);
}

export function requestTimeoutError(): Error {
  return new Error(`the answer took more than ${networkLimits.requestMilliseconds / 1000} s`);
}

export function tooLarge(what: string, limit: number): Problem {
  return new Problem("LimitExceeded", `${what} is larger than ${inMebibytes(limit)}`);
}

/** Passes chunks on until there are more than `limit` bytes. */
export async function* bounded(
  chunks: AsyncIterable<Buffer>,
  limit: number,
  excess: () => Error,
): AsyncGenerator<Buffer> {
  let total = 0;
  for await (const chunk of chunks) {
    total += chunk.length;
    if (total > limit) throw excess();
    yield chunk;
  }
}

export async function readAll(chunks: AsyncIterable<Buffer>): Promise<Buffer> {
  const all: Buffer[] = [];
  for await (const chunk of chunks) all.push(chunk);
  return Buffer.concat(all);
}
