import { type Feedback, textIn } from "../../../clusterversion/works.ts";

/**
 * A work can read an object but cannot list any. So to learn of all a cluster's operators, it creates this ConfigMap,
 * which our agent fills with their names, in pages that fit a feedback value.
 */
export const listing = { namespace: "kube-system", name: "fleetsync-operators" } as const;

const pageLength = 4000;
const pageKeys = Array.from({ length: 4 }, (_, index) => `page${index}`);

export const listingPaths = Object.fromEntries(["count", ...pageKeys].map((key) => [key, `.data.${key}`]));

export function writeListing(names: readonly string[]): Record<string, string> {
  const text = names.toSorted().join(",");
  const pages = pageKeys.map((key, index) => [key, text.slice(index * pageLength, (index + 1) * pageLength)]);
  return {
    count: text.length > pageLength * pageKeys.length ? "overflow" : `${names.length}`,
    ...Object.fromEntries(pages),
  };
}

export function readListing(feedback: Feedback): string[] | "absent" | "overflow" {
  const count = textIn(feedback, "count");
  if (count === undefined) return "absent";
  const names = pageKeys
    .map((key) => textIn(feedback, key) ?? "")
    .join("")
    .split(",")
    .filter(Boolean);
  return `${names.length}` === count ? names : "overflow";
}
