import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { decideChunk } from "../../../src/controllers/notifier/decide.ts";
import { outboxLimits } from "../../../src/controllers/notifier/outbox.ts";
import { chunkIndexOf } from "../../../src/controllers/notifier/record.ts";
import { notifierScopeOf, subjectKey, subjectOf } from "../../../src/controllers/notifier/scope.ts";
import { app, condition, notifier, sha, source, start } from "./objects.ts";

const kinds = ["Subscription", "ManagedCluster", "ManagedClustersUpgrade", "ClusterCurator"];

/** One Notifier's record, which goes through JSON between any two looks, as it does when the hub restarts. */
function recordOf(spec = {}, isTrusted = false) {
  const record = {
    chunk: { format: 1, chunk: 0, subjects: {}, pending: [] },
    spec,
    isTrusted,
    channel: source(),
    now: start,
    look(...objects) {
      const byKey = new Map(objects.map((each) => [subjectKey(subjectOf(each)), each]));
      const scope = notifierScopeOf(notifier(record.spec), record.isTrusted, kinds);
      record.now += 1000;
      record.last = decideChunk(record.chunk, [...new Set([...byKey.keys(), ...Object.keys(record.chunk.subjects)])], {
        notifier: notifier(record.spec),
        scope,
        recordedScope: record.chunk.scope,
        repeatsStatuses: record.repeatsStatuses,
        objects: {
          find: (each) => byKey.get(subjectKey(each)),
          findChannel: () => record.channel,
          withStatus: (s) => s,
        },
        isDue: () => true,
        now: record.now,
      });
      record.chunk = JSON.parse(JSON.stringify({ ...record.last.chunk, scope }));
      return record;
    },
    take: () => record.chunk.pending.splice(0).map(({ event, commit }) => event ?? `${commit.sha[0]}:${commit.state}`),
  };
  return record;
}

/** What is sent for a history of one object, which starts after the Notifier does. Null is its deletion. */
function play(history, spec = {}, isTrusted = false) {
  const record = recordOf(spec, isTrusted).look();
  return history.flatMap((object) => record.look(...(object ? [object] : [])).take()).join(" ");
}

const [good, broken, busy] = [app("Applied"), app("RenderFailed", "b"), app("RollingOut", "b")];
const changed = (letter) => ({ lastChange: { revision: sha(letter) } });
const rollout = (phase, letter, stage) => ({ rollout: { phase, revision: sha(letter), stage }, ...changed(letter) });
const halted = (letter, tried = letter) => app("RolloutHalted", tried, rollout("Halted", letter));
const rolling = (letter) => app("RollingOut", letter, rollout("Progressing", letter));
const complete = (letter, content = letter) =>
  app("Applied", letter, { ...rollout("Complete", letter), history: [{ revision: sha(letter), content }] });
const held = (letter, count, reason = "DeletionsHeld") =>
  app(reason, letter, { heldDeletions: { revision: sha(letter), count, objects: ["Namespace x"] }, ...changed("b") });
const gated = (letter, stage) => app("AwaitingApproval", letter, rollout("AwaitingApproval", letter, stage));
const promotion = (phase, letter) =>
  app("Applied", "a", { promotion: { phase, candidate: sha(letter), message: "m" } });
const paused = app("Paused", "b", { metadata: { labels: { "subscription-pause": "true" } } });
const unreachable = app("Applied", "a", { health: "ClustersUnreachable" });
const unhealthy = (letter) => app("Applied", letter, { health: "Failed", ...changed("b") });

describe("a Subscription", () => {
  test.each([
    ["that is well says nothing", [busy, good, app("Applied", "b")], ""],
    ["fails and recovers", [good, broken, good], "Failed Recovered"],
    ["fails twice", [broken, good, broken], "Failed Recovered Failed"],
    ["fails for changing reasons", [broken, app("FetchFailed", "b"), app("ApplyFailed", "b")], "Failed"],
    ["is retried in vain", [broken, busy, broken, busy, broken], "Failed"],
    ["is applied, and is not healthy yet", [broken, app("Applied", "b", { health: "Progressing" })], "Failed"],
    ["crashes in a loop", [unhealthy("b"), app("Applied", "b", { health: "Progressing" }), unhealthy("b")], "Failed"],
    ["fails on through unrelated commits", [unhealthy("b"), unhealthy("c"), unhealthy("d")], "Failed"],
    ["gets a fix that fails too", [broken, app("RollingOut", "c"), app("ApplyFailed", "c")], "Failed Failed"],
    ["is paused and resumed", [broken, paused, broken], "Failed"],
    ["was well at an earlier spec", [broken, app("Applied", "a", { metadata: { generation: 2 } })], "Failed"],
    ["fails again while a cluster stays away", [broken, unreachable, broken], "Failed Unreachable Failed"],
    ["loses a cluster for a while", [good, unreachable, unreachable, good], "Unreachable Recovered"],
    ["has a denied cluster", [good, app("ClusterDenied"), good], "Degraded Recovered"],
    ["waits a moment for its Placement", [app("NoClusters"), good], ""],
    ["is deleted while failed", [broken, null, null], "Failed Removed"],
    ["is deleted while well", [good, null], ""],
    [
      "holds deletions on ever more clusters",
      [held("b", 1), held("b", 2), held("c", 3), good],
      "DeletionsHeld Recovered",
    ],
    ["holds deletions behind a failure", [held("b", 1, "ApplyFailed")], "Failed DeletionsHeld"],
    ["holds deletions through a failure", [held("b", 1), app("SyncFailed", "b"), held("b", 1)], "DeletionsHeld Failed"],
    ["halts, and is retried in vain", [halted("b"), rolling("b"), halted("b"), halted("b", "c")], "RolloutHalted"],
    ["halts on the fix too", [halted("b"), rolling("c"), halted("c")], "RolloutHalted RolloutHalted"],
    ["completes, and a commit changes nothing", [rolling("b"), complete("b"), complete("c", "b")], "RolloutComplete"],
    ["completes twice", [complete("a"), complete("b")], "RolloutComplete RolloutComplete"],
    [
      "halts, and is reverted",
      [complete("a"), halted("b"), complete("c", "a")],
      "RolloutComplete RolloutHalted Recovered RolloutComplete",
    ],
    [
      "waits before two stages",
      [gated("b", "one"), gated("b", "one"), rolling("b"), gated("b", "two")],
      "RolloutWaiting RolloutWaiting",
    ],
    [
      "waits again when a halted rollout is retried",
      [gated("b", "one"), halted("b"), gated("b", "one")],
      "RolloutWaiting RolloutHalted RolloutWaiting",
    ],
    [
      "waits to promote one revision, and then another",
      ["b", "b", "c"].flatMap((letter) => [promotion("AwaitingApproval", letter), promotion("Held", letter)]),
      "PromotionWaiting PromotionWaiting",
    ],
    [
      "recovers while a promotion waits",
      [broken, promotion("AwaitingApproval", "c")],
      "Failed Recovered PromotionWaiting",
    ],
  ])("%s", (_, history, expected) => expect(play(history)).toBe(expected));

  test("that halts has failed, for a Notifier that asks only about that", () => {
    const events = ["Failed", "Recovered"];
    expect(play([halted("b"), complete("c"), held("d", 1), good], { events })).toBe("Failed Recovered");
  });

  test("says nothing of unreachable clusters to a Notifier that hears of the clusters themselves", () => {
    expect(play([good, unreachable, good], {}, true)).toBe("");
  });

  test.each([
    { namespaces: ["shop"] },
    { selector: { matchExpressions: [{ key: "cloud", operator: "DoesNotExist" }] } },
  ])("reports unreachable clusters to a trusted Notifier whose %j may leave the clusters out", (spec) =>
    expect(play([good, unreachable, good], spec, true)).toBe("Unreachable Recovered"),
  );

  test("counts the held objects that its status leaves out", () => {
    const heldDeletions = { revision: sha("b"), count: 900, objects: [..."abcde"], omitted: 895 };
    const { chunk } = recordOf()
      .look()
      .look(app("DeletionsHeld", "b", { heldDeletions }));
    expect(chunk.pending[0].message).toContain("900 deletions held (a; b; c; and 897 more)");
  });

  test("that still has no cluster after a minute needs attention", () => {
    const record = recordOf().look().look(app("NoClusters"));
    record.now = record.last.changesAt.get("Subscription/shop/web");
    expect([record.now - start, record.take(), record.look(app("NoClusters")).take()]).toEqual([
      60_000,
      [],
      ["Degraded"],
    ]);
  });

  test("is blamed on the commit that changed it", () => {
    const lastChange = { revision: sha("b"), subject: "Use 2.0", author: "dev" };
    const { chunk } = recordOf()
      .look()
      .look(app("Applied", "c", { health: "Failed", lastChange }));
    expect(chunk.pending).toMatchObject([{ revision: sha("b"), message: "Failed. Last change: Use 2.0 (dev)" }]);
  });

  test("recovers only when healthy and after trouble, and a second look adds nothing", () => {
    const states = [good, broken, busy, paused, unreachable, unhealthy("b"), halted("b"), held("b", 1), complete("c")];
    const property = fc.property(fc.array(fc.constantFrom(...states), { maxLength: 30 }), (history) => {
      const record = recordOf().look();
      let isInTrouble = false;
      for (const state of history) {
        const sent = record.look(state).take();
        const isHealthy = state === good || state === states.at(-1);
        expect(sent.filter((event) => event === "Recovered")).toHaveLength(Number(isHealthy && isInTrouble));
        isInTrouble = !isHealthy && (isInTrouble || sent.length > 0);
        if (![good, busy, paused, states.at(-1)].includes(state)) expect(isInTrouble).toBe(true);
        expect(record.look(state).take()).toEqual([]);
      }
    });
    fc.assert(property, { seed: 1, numRuns: 100 });
  });
});

const withStatus = (kind, namespace, conditions, more = {}) => ({
  kind,
  metadata: { namespace, name: "east", generation: 1, ...more.metadata },
  spec: more.spec,
  status: { conditions },
});
const cluster = (available, metadata) =>
  withStatus(
    "ManagedCluster",
    undefined,
    [condition("ManagedClusterJoined", "True", "x"), condition("ManagedClusterConditionAvailable", available, "x")],
    { spec: { hubAcceptsClient: true }, metadata },
  );
const upgrade = (seconds, ...types) =>
  withStatus(
    "ManagedClustersUpgrade",
    "shop",
    ["Selected", ...types].map((type) => condition(type, "True", "x", "m", seconds)),
  );
const curator = (job, status, reason = "Job_has_finished") =>
  withStatus("ClusterCurator", "shop", [
    condition("clustercurator-job", status, reason, `${job} DesiredCuration: install`),
  ]);
const deleting = (minutes) => cluster("True", { deletionTimestamp: new Date(start - minutes * 60_000).toISOString() });

test.each([
  [
    "a cluster goes silent",
    ["True", "Unknown", "False", "Unknown", "True"].map((each) => cluster(each)),
    "ClusterFailed ClusterRecovered",
  ],
  ["a cluster is deleted", [cluster("True"), deleting(1), null], ""],
  ["a cluster's deletion is stuck", [deleting(1), deleting(6), deleting(7), null], "ClusterFailed Removed"],
  [
    "an upgrade succeeds",
    [upgrade(0, "InProgress"), upgrade(1, "Complete"), upgrade(1, "Complete")],
    "UpgradeSucceeded",
  ],
  ["an upgrade is blocked", [upgrade(0, "Blocked"), upgrade(1, "InProgress"), upgrade(2, "Blocked")], "UpgradeWaiting"],
  [
    "an upgrade's cluster fails on and off, and then for good",
    [
      upgrade(0, "InProgress", "Failing"),
      upgrade(0, "InProgress"),
      upgrade(1, "InProgress", "Failing"),
      upgrade(2, "Failed"),
    ],
    "UpgradeFailed UpgradeFailed",
  ],
  [
    "a stream reaches two versions",
    [upgrade(1, "Complete"), upgrade(9, "Complete")],
    "UpgradeSucceeded UpgradeSucceeded",
  ],
  [
    "a curation fails, and its retry succeeds",
    [
      curator("a", "False"),
      curator("a", "True", "Job_failed"),
      curator("a", "True", "Job_failed"),
      curator("b", "False"),
      curator("b", "True"),
    ],
    "CurationFailed CurationSucceeded",
  ],
])("%s", (_, history, expected) => expect(play(history, {}, true)).toBe(expected));

describe("commit statuses", () => {
  const type = "Gitea";
  test.each([
    ["a commit is applied", [busy, busy, app("Applied", "b")], "b:pending b:success"],
    ["a retry takes no result back", [broken, busy, broken, app("Applied", "b"), busy], "b:failure b:success"],
    ["a good commit turns unhealthy", [app("Applied", "b"), unhealthy("b")], "b:success b:failure"],
    ["a commit is overtaken", [busy, app("Applied", "c")], "b:pending b:superseded c:success"],
    ["deletions wait", [held("b", 1), held("b", 2)], "b:waiting"],
    ["the Subscription goes first", [busy, null], "b:pending b:superseded"],
    ["a commit that was never read", [app("FetchFailed"), app("ChannelForbidden"), paused], ""],
    ["a chart's version", [app("Applied", "a", { attemptedRevision: "web@1.0.0" })], ""],
  ])("%s", (_, history, expected) => expect(play(history, { type })).toBe(expected));

  test("do not follow a Channel to a repository before a commit of it is read", () => {
    const record = recordOf({ type }).look().look(good);
    record.take();
    record.channel = source("https://user:password@git.example/acme/other");
    expect(record.look(unhealthy("a")).take()).toEqual([]);
    expect(record.look(app("Applied", "b")).chunk.pending).toMatchObject([
      { commit: { repository: "https://git.example/acme/other", sha: sha("b") } },
    ]);
  });

  test("are set as they stand when a test is asked for, by a new Notifier too", () => {
    const record = Object.assign(recordOf({ type }), { repeatsStatuses: true });
    const sent = [broken, broken, busy].map((each) => record.look(each).take());
    expect(sent).toEqual([["b:failure"], ["b:failure"], []]);
  });

  test("that wait for one commit give way to the latest", () => {
    expect(recordOf({ type }).look().look(busy).look(broken).take()).toEqual(["b:failure"]);
  });
});

describe("a Notifier", () => {
  const elsewhere = app("RenderFailed", "b", { metadata: { namespace: "other" } });

  test("that is new reports nothing that was so already, but the end of it", () => {
    const record = recordOf();
    expect([record.look(broken).take(), record.look(broken).take(), record.look(good).take()]).toEqual([
      [],
      [],
      ["Recovered"],
    ]);
  });

  test.each([
    ["namespaces", { namespaces: ["shop"] }, {}, elsewhere],
    ["selector", { selector: { matchLabels: { team: "a" } } }, {}, broken],
    ["events", { events: ["Failed"] }, {}, held("b", 1)],
    ["type", {}, { type: "GitHub" }, broken],
    ["suspension", { suspend: true }, {}, broken],
  ])("sends no backlog after an edit of its %s", (_, before, after, object) => {
    const record = recordOf(before, true).look().look(object);
    if (after.type) record.take();
    record.spec = after;
    expect(record.look(object).look(object).take()).toEqual([]);
  });

  test("forgets trouble that it no longer asks about", () => {
    const record = recordOf().look().look(held("b", 1));
    record.take();
    record.spec = { events: ["Failed", "Recovered", "Removed"] };
    expect(record.look(held("b", 1)).look(good).look().take()).toEqual([]);
  });

  test("misses no change that comes with an edit", () => {
    const record = recordOf({ namespaces: ["shop"] }, true).look(good);
    record.spec = {};
    expect(record.look(broken, elsewhere).chunk.pending).toMatchObject([{ subject: { namespace: "shop" } }]);
  });

  test("of a tenant hears nothing of other namespaces, or of a cluster that has its namespace's name", () => {
    expect(play([elsewhere, cluster("Unknown", { name: "shop" })])).toBe("");
  });

  test("that is no longer trusted drops what it had queued about others", () => {
    const record = recordOf({}, true).look().look(elsewhere, broken);
    record.isTrusted = false;
    expect(record.look(elsewhere, broken).chunk.pending).toMatchObject([{ subject: { namespace: "shop" } }]);
  });

  test.each([
    [{ namespaces: ["*"] }, /"shop" is not a trusted namespace.*remove spec.namespaces/],
    [{ type: "GitLab", events: ["Failed"] }, /remove spec.events/],
    [{ selector: { matchExpressions: [{ key: "a", operator: "Is" }] } }, /^spec.selector: the operator "Is"/],
  ])("refuses %j", (spec, message) => expect(() => notifierScopeOf(notifier(spec), false, kinds)).toThrow(message));

  test("goes on past an object whose status is damaged", () => {
    const record = recordOf()
      .look()
      .look(app("Applied", "a", { conditions: 5, metadata: { name: "bad" } }), broken);
    expect([[...record.last.errors.keys()], record.take()]).toEqual([["Subscription/shop/bad"], ["Failed"]]);
  });

  test("gives up the oldest when too many wait, and all after a day", () => {
    const record = recordOf().look();
    for (let round = 0; round < outboxLimits.perChunk / 2; round++) record.look(broken).look(good);
    const [, second] = record.chunk.pending;
    expect([record.look(broken).last.dropped, record.chunk.pending[0]]).toEqual([1, second]);
    record.now += outboxLimits.milliseconds;
    expect([record.look(broken).last.dropped, record.take()]).toEqual([outboxLimits.perChunk, []]);
  });

  test("keeps nothing for the healthy, and small chunks when 5,000 fail at once", () => {
    expect(recordOf().look().look(broken).look(good).chunk.subjects).toEqual({});
    const conditions = [condition("Ready", "False", "FetchFailed", "x".repeat(2000))];
    const all = Array.from({ length: 5000 }, (_, index) =>
      app("", "b", { conditions, metadata: { name: `app-${index}` } }),
    );
    const sizes = new Map();
    for (const each of all) {
      const index = chunkIndexOf(subjectKey(subjectOf(each)));
      sizes.set(index, [...(sizes.get(index) ?? []), each]);
    }
    const records = [...sizes.values()].map((some) =>
      recordOf()
        .look()
        .look(...some),
    );
    expect(Math.max(...records.map(({ chunk }) => JSON.stringify(chunk).length))).toBeLessThan(200_000);
    expect(records.flatMap(({ take }) => take())).toHaveLength(5000);
  });

  test("finds its subjects in the chunks where format 1 has them", () => {
    expect(["Subscription/shop/web", "ManagedCluster//east"].map(chunkIndexOf)).toEqual([24, 58]);
  });
});
