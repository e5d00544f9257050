import { setTimeout } from "node:timers/promises";

/** Only rendering again shows what a chart leaves to chance. A third time rules out agreement by luck. */
export async function sampleOutputs(
  render: () => Promise<string>,
  readsClock: boolean,
  signal: AbortSignal | undefined,
): Promise<string[]> {
  const first = await render();
  if (readsClock) await setTimeout(1000, undefined, { signal });
  const second = await render();
  return first === second ? [first] : [first, second, await render()];
}
