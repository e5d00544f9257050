import { expect, test } from "vitest";
import { orderOf, versionsUpTo } from "../../src/apply/works/work-version.ts";

/** The version that a hub reaches by writing at each of these times. */
const after = (...times) => times.reduce((current, at) => ({ at, earlier: versionsUpTo(current) }), undefined);
const upTo = (last) => Array.from({ length: last }, (_, index) => index + 1);

test.each([
  ["the same version", after(1, 2), after(1, 2), "follows"],
  ["the next version", after(1, 2, 3), after(1, 2), "follows"],
  ["more versions later than a work names", after(...upTo(50)), after(1), "follows"],
  ["a first version", after(1), undefined, "follows"],
  ["a work written by hand", undefined, after(1), "follows"],
  ["a restored version", after(1), after(1, 2), "older"],
  ["a version restored from long ago", after(1), after(...upTo(50)), "older"],
  ["a version that a restored hub wrote before the agent saw the old one", after(1, 3), after(1, 2), "diverged"],
  ["the first version of a rebuilt hub", after(9), after(1, 2), "diverged"],
  ["the same, with a clock that is behind", after(3), after(5, 6), "diverged"],
  ["an earlier release's next version", { at: 3 }, after(1, 2), "follows"],
  ["an earlier release's restored version", { at: 1 }, after(1, 2), "diverged"],
])("%s", (_, offered, applied, order) => expect(orderOf(offered, applied)).toBe(order));
