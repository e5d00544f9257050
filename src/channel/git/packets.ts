import { corrupt } from "./limits.ts";

/** Git's pkt-line framing: four hex digits of length, then the data. Lengths 0 and 1 are markers. */

export const flush = Symbol("flush");
export const delimiter = Symbol("delimiter");
export type Packet = Buffer | typeof flush | typeof delimiter;

export function encodePackets(lines: readonly (string | typeof flush | typeof delimiter)[]): Buffer {
  return Buffer.concat(lines.map((line) => frame(typeof line === "string" ? Buffer.from(`${line}\n`) : line)));
}

export function frame(packet: Packet): Buffer {
  if (typeof packet === "symbol") return Buffer.from(packet === flush ? "0000" : "0001");
  return Buffer.concat([Buffer.from((packet.length + 4).toString(16).padStart(4, "0")), packet]);
}

/** Throws on bad framing, and when the server sends an error packet. */
export async function* decodePackets(chunks: AsyncIterable<Buffer>): AsyncGenerator<Packet> {
  let pending: Buffer = Buffer.alloc(0);
  for await (const chunk of chunks) {
    pending = pending.length > 0 ? Buffer.concat([pending, chunk]) : chunk;
    while (pending.length >= 4) {
      const header = pending.toString("latin1", 0, 4);
      if (!/^[0-9a-f]{4}$/i.test(header) || header === "0003") throw corrupt("the answer is not in Git's protocol");
      const length = Number.parseInt(header, 16);
      if (pending.length < length) break;
      const data = pending.subarray(4, length);
      pending = pending.subarray(Math.max(length, 4));
      if (data.toString("latin1", 0, 4) === "ERR ") throw serverError(data.subarray(4));
      yield length >= 4 ? data : length === 1 ? delimiter : flush;
    }
  }
  if (pending.length > 0) throw corrupt("the answer was cut short");
}

export function serverError(text: Buffer): Error {
  return new Error(`the server says: ${text.toString("utf8", 0, 300).trim()}`);
}
