import { Problem } from "../../../api/problem.ts";
import { firstFew } from "../../../api/text.ts";
import type { Exit } from "../builder/program.ts";
import type { Capabilities } from "./capabilities.ts";

/**
 * An API that is down may have any kind. This refuses a chart whose output depends on that, and lets every other chart
 * through, also one that merely names the API. `askedAbout` holds the kinds that the chart could have in mind.
 */
export async function checkUnreadableApis(
  file: string,
  capabilities: Capabilities,
  askedAbout: Iterable<string>,
  render: (capabilities: Capabilities) => Promise<Exit>,
): Promise<void> {
  const { apiVersions, unreadable = [] } = capabilities;
  if (unreadable.length === 0) return;
  const possible = unreadable.flatMap((api) => [api, ...Array.from(askedAbout, (kind) => `${api}/${kind}`)]);
  const linesFor = async (versions: readonly string[]): Promise<string[]> => {
    const exit = await render({ ...capabilities, apiVersions: versions });
    return "output" in exit ? exit.output.split("\n") : [];
  };
  const without = await linesFor(apiVersions);
  const withThem = await linesFor([...apiVersions, ...possible]);
  if (without.length === withThem.length) {
    const differing = [...without.keys()].filter((index) => without[index] !== withThem[index]);
    // A generated value differs in any case.
    const again = differing.length > 0 ? await linesFor(apiVersions) : [];
    if (differing.every((index) => again[index] !== without[index])) return;
  }
  const cause = `the chart asks which APIs the cluster serves, and ${firstFew(unreadable, 3, ", ")} does not answer`;
  throw new Problem("DiscoveryIncomplete", `${file}: ${cause}; repair or delete it (see: kubectl get apiservices)`);
}

/** The words of a template that may be kinds, as in `kind: Widget` and `"example.com/v1/Widget"`. */
export function kindsNamedIn(text: string): string[] {
  return Array.from(text.matchAll(/(?:kind: *["']?|\/)([A-Z][A-Za-z0-9]{0,62})\b/g), ([, kind = ""]) => kind);
}
