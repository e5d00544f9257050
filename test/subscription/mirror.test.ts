import { expect, test } from "vitest";
import { checkNotBehind } from "../../src/subscription/source/mirror.ts";

/** A simulated feed that can open the given commits, each with its date. */
const feedOf = (dates) => ({
  open: async (revision) =>
    revision in dates ? { commit: { committedAt: dates[revision] } } : Promise.reject(new Error("gone")),
});

function check(inMirror, inPrimary) {
  const mirror = feedOf(inMirror);
  return checkNotBehind(mirror, "offered", [mirror, feedOf(inPrimary)], "applied");
}

test.each([
  ["a later commit", { offered: 2 }, { applied: 1 }],
  ["a commit of the same second, if it has both", { offered: 1, applied: 1 }, {}],
  ["a revision that is no commit", { offered: undefined }, {}],
])("a mirror may offer %s", (_name, inMirror, inPrimary) =>
  expect(check(inMirror, inPrimary)).resolves.toBeUndefined(),
);

test.each([
  ["an earlier commit", { offered: 1 }, { applied: 2 }, "is older than"],
  ["any commit while the applied one cannot be opened", { offered: 1 }, {}, "make it spec.channel"],
  ["a commit of the same second as one that it lacks", { offered: 1 }, { applied: 1 }, "may be older than"],
])("a mirror may not offer %s", (_name, inMirror, inPrimary, message) =>
  expect(check(inMirror, inPrimary)).rejects.toThrow(message),
);
