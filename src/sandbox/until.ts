import { setTimeout } from "node:timers/promises";
import { Problem } from "../api/problem.ts";

/** Polls until `check` gives something truthy. */
export async function until<T>(what: string, check: () => Promise<T> | T, seconds = 90): Promise<NonNullable<T>> {
  const deadline = performance.now() + seconds * 1000;
  while (performance.now() < deadline) {
    const result = await check();
    if (result) return result;
    await setTimeout(50);
  }
  throw new Problem("Timeout", `gave up after ${seconds} s of waiting for ${what}`);
}
