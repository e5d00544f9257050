import { inMebibytes } from "../../manifest/limits.ts";
import { corrupt, gitLimits, overLimit } from "./limits.ts";

export function checkObjectSize(size: number): void {
  if (!(size <= gitLimits.objectBytes))
    throw overLimit(`a Git object is larger than ${inMebibytes(gitLimits.objectBytes)}`);
}

/** A delta starts with two numbers, of seven bits to the byte. `end` is where its instructions begin. */
export function deltaHeader(delta: Buffer): { baseSize: number; resultSize: number; end: number } {
  let at = 0;
  const size = (): number => {
    let value = 0;
    for (let scale = 1, more = true; more; scale *= 128) {
      const next = delta[at++];
      if (next === undefined) throw corrupt("a delta is cut short");
      value += (next & 0x7f) * scale;
      more = next >= 0x80;
    }
    return value;
  };
  return { baseSize: size(), resultSize: size(), end: at };
}

/** Builds an object from its base and a list of instructions, each to copy from the base or to insert new bytes. */
export function applyDelta(base: Buffer, delta: Buffer): Buffer {
  const { baseSize, resultSize, end } = deltaHeader(delta);
  let at = end;
  const byte = (): number => {
    if (at >= delta.length) throw corrupt("a delta is cut short");
    return delta[at++] as number;
  };
  /** A little-endian number of which only the bytes named in `mask` are present. */
  const sparse = (mask: number): number => {
    let value = 0;
    for (let bit = 0; bit < 4; bit++) if (mask & (1 << bit)) value += byte() * 256 ** bit;
    return value;
  };

  if (baseSize !== base.length) throw corrupt("a delta does not fit its base");
  checkObjectSize(resultSize);
  const result = Buffer.allocUnsafe(resultSize);
  let written = 0;
  while (at < delta.length) {
    const instruction = byte();
    const isCopy = instruction >= 0x80;
    const from = isCopy ? base : delta;
    const start = isCopy ? sparse(instruction & 0x0f) : at;
    const length = isCopy ? sparse((instruction >> 4) & 0x07) || 0x10000 : instruction;
    if (length === 0 || start + length > from.length || written + length > resultSize)
      throw corrupt("a delta is malformed");
    written += from.copy(result, written, start, start + length);
    if (!isCopy) at += length;
  }
  if (written !== resultSize) throw corrupt("a delta is cut short");
  return result;
}
