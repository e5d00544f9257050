import { expect, test } from "vitest";
import { overlaps, partsOf, scopeOf } from "../../src/api/hub-scope.ts";

const serving = (...namespaces) => ({ controllers: ["subscription"], namespaces });
const earlierRelease = scopeOf({ metadata: { name: "fleetsync", labels: { "fleetsync.io/shard": "" } } });

test.each([
  ["the same flags", serving("*"), serving("*"), true],
  ["different shards", serving("*"), { ...serving("*"), shard: "a" }, false],
  ["different controllers", serving("*"), { controllers: ["placement"], namespaces: ["*"] }, false],
  ["different namespaces", serving("a", "b"), serving("c"), false],
  ["a name and a pattern that matches it", serving("team-a"), serving("x", "team-*"), true],
  ["patterns with different starts", serving("team-*"), serving("ops-*"), false],
  ["patterns with different ends", serving("*-dev"), serving("*-prod"), false],
  ["a start and an end", serving("team-*"), serving("*-prod"), true],
  [
    "different namespaces and a controller that ignores them",
    { controllers: ["subscription", "placement"], namespaces: ["a"] },
    { controllers: ["subscription", "placement"], namespaces: ["b"] },
    true,
  ],
  [
    "SubscriptionSets of different namespaces",
    { controllers: ["subscription", "subscription-set"], namespaces: ["a"] },
    { controllers: ["subscription", "subscription-set"], namespaces: ["b"] },
    false,
  ],
  ["a Lease that states no scope", serving("a"), earlierRelease, true],
])("%s", (_, a, b, expected) => expect([overlaps(a, b), overlaps(b, a)]).toEqual([expected, expected]));

test("only a hub that serves some namespaces and also the whole cluster has two parts", () => {
  const controllers = ["subscription", "subscription-set", "placement"];
  expect(partsOf({ controllers, namespaces: ["a"] })).toEqual([
    { controllers: ["subscription", "subscription-set"], namespaces: ["a"] },
    { controllers: ["placement"], namespaces: ["*"] },
  ]);
  for (const whole of [{ controllers, namespaces: ["*"] }, serving("a")]) expect(partsOf(whole)).toEqual([whole]);
});
