import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { candidateOf, decidePromotion } from "../../../src/subscription/promotion/decide.ts";
import { nextHealthyRevisions, nextSoakEnd } from "../../../src/subscription/promotion/healthy-revisions.ts";
import { orderInSource, orderInTime } from "../../../src/subscription/promotion/order.ts";
import { refusalOf } from "../../../src/subscription/promotion/refusal.ts";
import { checkAsShown, chooseRelease, releasePatch } from "../../../src/subscription/promotion/release.ts";
import { promotionSettingsOf } from "../../../src/subscription/promotion/settings.ts";
import { healthyRevisionsOf } from "../../../src/subscription/promotion/status.ts";
import { parentOf, setSettingsIn } from "../../../src/subscription/render/set/parent.ts";
import { pinPatch, unpinPatch } from "../../../src/subscription/source/pin.ts";
import { judgeStatus } from "../../../src/verdict/subscription.ts";
import { channel, ocm, subscription } from "../../support/manifests.ts";
import { own } from "./support.ts";

const named = (key, settings = {}, options = {}) => {
  const [namespace, name] = key.split("/");
  return subscription(name, "source", { namespace, annotations: own(settings), ...options });
};
const at = (time) => new Date(time).toISOString();
const entry = (revision, since, until = since, superseded = undefined) => ({
  revision,
  since: at(since),
  until: at(until),
  superseded,
});
const commit = (letter) => letter.repeat(40);

test.each([
  [{ "promote-form": "dev" }, "promote-form is not one of"],
  [{ "promote-from": " " }, "must be one Subscription"],
  [{ "promote-from": "dev,test" }, "must be one Subscription"],
  [{ "promote-from": "a/b/c" }, "must be one Subscription"],
  [{ "promote-from": "dev", "promote-after": "1 hour" }, "must be a duration"],
  [{ "promote-from": "dev", promotion: "" }, "automatic or manual"],
  [{ promotion: "manual" }, "unless fleetsync.io/promote-from is set"],
])("the settings %j are refused", (settings, message) => {
  expect(() => promotionSettingsOf(named("shop/prod", settings))).toThrow(message);
});

test.each(["promote-from", "promote-after", "promotion", "rollout-approval"])("%s on a set is refused", (key) => {
  const settingsOf = (settings) => {
    const metadata = { name: "apps", annotations: own(settings) };
    return setSettingsIn({ subscription: parentOf({ metadata, spec: { paths: ["*"], template: { spec: {} } } }) });
  };
  expect(() => settingsOf({ [key]: "x" })).toThrow(new RegExp(`${key} has no effect.*move it to spec.template`));
  expect(settingsOf({}).paths).toEqual(["*"]);
});

describe("the soak clock", () => {
  const soak = 100;
  /** Each step is a time, a revision, and any of: sick, same (objects), edited (objects), back. */
  const offered = (steps) => {
    let entries = [];
    let [content, seen] = [0, undefined];
    for (const [now, revision, ...flags] of steps.map((step) => step.split(" "))) {
      const [isSick, hasSameObjects, isRollback] = ["sick", "same", "back"].map((flag) => flags.includes(flag));
      if (flags.includes("edited") || (revision !== seen && !hasSameObjects)) content++;
      seen = revision;
      const observation = { revision, isHealthy: !isSick, content: `c${content}`, isRollback };
      entries = nextHealthyRevisions(entries, observation, [soak], Number(now));
    }
    const upstream = { metadata: {}, status: { healthyRevisions: entries } };
    return candidateOf({ settings: { soak }, upstream })?.revision;
  };

  test.each([
    ["a soak that has not ended", ["0 a", "99 a"], undefined],
    ["one that has", ["0 a", "100 a"], "a"],
    ["a break", ["0 a", "50 a sick", "60 a", "159 a"], undefined],
    ["a failure after the soak", ["0 a", "100 a", "101 a sick"], undefined],
    ["a bad successor", ["0 a", "100 a", "101 b sick", "900 b sick"], "a"],
    ["a successor that comes too soon", ["0 a", "50 b", "149 b"], undefined],
    ["a successor that comes while nobody watches", ["0 a", "900 b"], undefined],
    ["another path", ["0 a", "90 a edited", "189 a"], undefined],
    ["another path that has soaked", ["0 a", "90 a edited", "190 a"], "a"],
    ["a successor with the same objects", ["0 a", "50 b same", "100 b"], "a"],
    ["a failure of those objects", ["0 a", "50 b same", "100 b", "110 b sick"], undefined],
    ["a rollback", ["0 a", "100 a", "101 b", "201 b", "202 a sick"], undefined],
    ["a rollback to what it no longer lists", ["0 b", "100 b", "101 a back", "102 a"], undefined],
  ])("%s", (_title, steps, expected) => expect(offered(steps)).toBe(expected));

  test("a stream of commits to other folders holds nothing up, and one to this folder loses no candidate", () => {
    const stream = (flag) => Array.from({ length: 120 }, (_, index) => `${200 + index} r${index} ${flag}`);
    expect(offered(stream("same"))).toMatch(/^r/);
    expect(offered(["0 a", "100 a", ...stream("")])).toBe("a");
  });

  test("it is written only when a soak ends", () => {
    const before = [entry("a", 0, 0)];
    const next = (now) => nextHealthyRevisions(before, { revision: "a", isHealthy: true }, [500, 100], now);
    expect([next(99), nextSoakEnd(before, [500, 100], 99)]).toEqual([before, 100]);
    expect([next(120), nextSoakEnd(next(120), [500, 100], 120)]).toEqual([[entry("a", 0, 120)], 500]);
  });

  test("whatever happens, a candidate was seen healthy without a break for the whole soak", () => {
    const step = fc.record({ wait: fc.nat(80), moves: fc.constantFrom("no", "no", "same", "other"), sick: fc.nat(4) });
    let candidates = 0;
    fc.assert(
      fc.property(fc.array(step, { maxLength: 60, size: "max" }), (steps) => {
        let [now, revision, content] = [0, 0, 0];
        const seen = steps.map(({ wait, moves, sick }) => {
          now += wait;
          revision += Number(moves !== "no");
          content += Number(moves === "other");
          return { now, revision: `r${revision}`, content, isHealthy: sick > 0 };
        });
        const lines = seen.map((each, index) => {
          const isSame = seen.slice(0, index).findLast(({ isHealthy }) => isHealthy)?.content === each.content;
          return `${each.now} ${each.revision} ${each.isHealthy ? "" : "sick"} ${isSame ? "same" : ""}`;
        });
        const candidate = offered(lines);
        if (!candidate) return;
        candidates++;
        const lasted = (start, index) => {
          const end = seen.slice(index).find((each) => !each.isHealthy || each.content !== start.content);
          return start.revision === candidate && start.isHealthy && (end?.now ?? now) - start.now >= soak;
        };
        expect(seen.some(lasted)).toBe(true);
        expect(seen.findLast((each) => each.revision === candidate).isHealthy).toBe(true);
      }),
      { seed: 1, numRuns: 300 },
    );
    expect(candidates).toBeGreaterThan(50);
  });

  const healthy = { revision: "a", health: { reason: "Healthy", message: "" }, notices: [] };
  const cause = (reason) => ({ reason, message: "" });
  test.each([
    ["is healthy", { result: healthy }, true],
    ["cannot read a newer revision", { result: healthy, problem: cause("FetchFailed") }, true],
    ["keeps a newer one for its window", { result: { ...healthy, revision: "b", failure: cause("Blocked") } }, true],
    ["has no cluster", { result: { ...healthy, failure: cause("NoClusters"), health: cause("NotAssessed") } }, false],
    ["has an unreachable cluster", { result: { ...healthy, health: cause("ClustersUnreachable") } }, false],
    ["waits for a stage", { result: { ...healthy, failure: cause("AwaitingApproval") } }, false],
    ["holds deletions", { result: { ...healthy, held: { count: 1, why: "" } } }, false],
    ["runs a posthook", { result: { ...healthy, pending: cause("PosthookRunning") } }, false],
    ["could not look", { problem: cause("SyncFailed") }, false],
  ])("an upstream that %s", (_title, summary, endsSoak) => {
    const previous = { healthyRevisions: [entry("a", 0, 0)] };
    const entries = healthyRevisionsOf(named("shop/dev"), { ...summary, soaks: [soak] }, previous, soak);
    expect(entries?.[0].until === at(soak)).toBe(endsSoak);
  });

  test.each([
    ["the same objects", "a", "Progressing", [entry("a", 0, 0)]],
    ["the same objects, which have failed", "a", "Failed", undefined],
    ["other objects", "b", "Progressing", [entry("a", 0, 0, true)]],
  ])("while agents have yet to report on a commit with %s", (_title, changedIn, health, expected) => {
    const previous = { healthyRevisions: [entry("a", 0, 0)], lastChange: { revision: "a" } };
    const result = { revision: "b", failure: cause("RollingOut"), health: cause(health) };
    const summary = { result, lastChange: { revision: changedIn }, soaks: [soak] };
    expect(healthyRevisionsOf(named("shop/dev"), summary, previous, soak)).toEqual(expected);
  });
});

describe("the decision", () => {
  const decide = ({ entries = [entry("b", 0, 100)], labels, mode = "automatic", ...rest }) =>
    decidePromotion({
      key: "shop/prod",
      settings: { from: "shop/dev", soak: 100, mode },
      upstream: { metadata: { labels }, status: { attemptedRevision: "b", healthyRevisions: entries } },
      promoted: "a",
      order: "newer",
      ...rest,
    });
  const pinned = { why: "it is pinned", isFirm: false };

  test("promotes the newest revision that has soaked", () => {
    const entries = [entry("d", 300, 300), entry("c", 200, 300, true), entry("b", 0, 200, true)];
    expect(decide({ entries }).promote).toBe("c");
  });

  test.each([
    [{ promoted: "b" }, { phase: "Current" }],
    [{ entries: [] }, { phase: "Waiting", message: "b is not healthy on every cluster of shop/dev" }],
    [{ labels: { "subscription-pause": "true" } }, { phase: "Waiting", message: "shop/dev is paused" }],
    [{ entries: [entry("b", 950, 950)] }, { phase: "Soaking", candidate: "b", soakEndsAt: "1970-01-01T00:00:02Z" }],
    [{ mode: "manual" }, { phase: "AwaitingApproval", candidate: "b", revision: "a" }],
    [{ mode: "manual", hold: pinned }, { phase: "AwaitingApproval" }],
    [{ mode: "manual", hold: { ...pinned, isFirm: true } }, { phase: "Held" }],
    [{ hold: pinned }, { phase: "Held", candidate: "b" }],
    [{ order: "older" }, { phase: "Ahead", message: expect.stringContaining("promote shop/prod --revision b") }],
    [{ order: "unknown" }, { phase: "Ahead" }],
    [{ order: "older", entries: [entry("z", 0, 100, true)] }, { phase: "Waiting" }],
  ])("%j promotes nothing", (input, status) => {
    expect(decide(input)).toEqual({ status: expect.objectContaining(status) });
  });

  test.each([
    [commit("a"), commit("b"), {}],
    [commit("a"), commit("b"), { "promote-from": "lab" }],
    ["web:1.0.0@aa", "web:11.0.0@bb", {}],
    [`v1@sha256:${"a".repeat(64)}`, `v2@sha256:${"b".repeat(64)}`, {}],
  ])("a rollback to %s withdraws %s before it is applied", (good, bad, settings) => {
    const { metadata, spec = {} } = pinPatch(named("shop/dev", settings), good);
    const after = (revision) => {
      const status = { attemptedRevision: revision, healthyRevisions: [entry(revision, 0, 100)] };
      return decide({ upstream: { metadata, spec, status } });
    };
    expect(after(bad)).toEqual({
      status: expect.objectContaining({ message: expect.stringContaining("rolled back") }),
    });
    expect(after(good).promote).toBe(good);
  });

  test("the verdict waits for a person only where one is needed", () => {
    const judge = (ready, reason, phase) => {
      const conditions = [
        { type: "Ready", status: ready, reason },
        { type: "Healthy", status: "True" },
      ];
      return judgeStatus({ conditions, promotion: { phase } }).state;
    };
    expect(judge("True", "Applied", "AwaitingApproval")).toBe("waiting");
    expect(judge("False", "AwaitingApproval")).toBe("waiting");
    expect(judge("True", "Applied", "Soaking")).toBe("healthy");
    expect(judge("False", "AwaitingPromotion", "Waiting")).toBe("progressing");
    expect(judge("False", "PromotionCycle", "Refused")).toBe("failed");
  });
});

describe("the order of two revisions", () => {
  const digest = (letter) => `sha256:${letter.repeat(64)}`;
  test.each([
    ["web:1.10.0@aa", "web:1.9.0@bb", "newer"],
    ["web:2.0.0-rc.1", "web:2.0.0", "older"],
    ["db:2.0.0,web:1.0.0", "db:1.0.0,web:1.1.0", "older"],
    ["web:1.0.0@aa", "web:1.0.0@bb", "unknown"],
    [`v1.0.0@${digest("a")}`, `v2.0.0@${digest("b")}`, "older"],
    [`latest@${digest("a")}`, `latest@${digest("b")}`, "unknown"],
    [`latest@${digest("a")}`, digest("a"), "newer"],
  ])("%s is, beside %s, %s", async (candidate, current, order) => {
    expect(await orderInSource(candidate, current)).toBe(order);
  });

  // The date of each commit, then its parents. The commit e was made by a slow clock, and f is gone.
  const commits = { a: [5], b: [5, "a"], c: [5, "1", "b"], d: [9, "c"], e: [2, "d"], 1: [1] };
  const open = async (id) => {
    const [committedAt, ...parents] = commits[id[0]];
    return { commit: { id, committedAt, parents: parents.map((parent) => commit(parent)) } };
  };
  test.each([
    ["d", "a", "newer"],
    ["a", "d", "older"],
    ["c", "a", "newer"],
    ["a", "c", "older"],
    ["e", "d", "newer"],
    ["a", "f", "unknown"],
  ])("the commit %s is, beside %s, %s", async (candidate, current, order) => {
    expect(await orderInSource(commit(candidate), commit(current), open)).toBe(order);
  });

  test.each([
    ["the upstream had ours first", [entry("a", 50)], [entry("b", 20, 20), entry("a", 10, 20)], "newer"],
    ["it came after ours", [entry("a", 50)], [entry("b", 60, 60)], "newer"],
    ["it was there before ours", [entry("a", 50)], [entry("b", 20, 20)], "unknown"],
    ["we had it before", [entry("a", 50), entry("b", 10)], [entry("b", 60, 60)], "older"],
  ])("with no order of their own: %s", (_title, history, healthyRevisions, order) => {
    expect(orderInTime("b", "a", { history }, { healthyRevisions })).toBe(order);
  });
});

describe("refusals", () => {
  const refusal = ({ from = "shop/dev", others = [named("shop/dev")], theirs, ours, spec, ...rest }) => {
    const self = named("shop/prod", { "promote-from": from }, { spec: { channel: "ours", ...spec } });
    const all = [self, ...others];
    const url = "https://git.example/shop";
    return refusalOf({
      subscription: self,
      from,
      findSubscription: (key) => all.find(({ metadata }) => `${metadata.namespace}/${metadata.name}` === key),
      findChannel: (key) => channel("x", url, key.endsWith("/ours") ? (ours ?? theirs) : theirs),
      ...rest,
    });
  };
  const elsewhere = (settings) => ({ from: "lab/dev", others: [named("lab/dev", settings)] });

  test.each([
    [{}, undefined],
    [{ ours: { pathname: "https://ann:pw@git.example/shop.git/" } }, undefined],
    [{ others: [] }, "UpstreamNotFound"],
    [{ from: "shop/prod" }, "PromotionCycle"],
    [{ others: [named("shop/dev", { "promote-from": "prod" })] }, "PromotionCycle"],
    [{ ours: { pathname: "https://git.example/other" } }, "PromotionSourceMismatch"],
    [{ ours: { type: "HelmRepo" } }, "PromotionSourceMismatch"],
    [{ theirs: { type: "HelmRepo" }, spec: { name: "web" } }, "PromotionSourceMismatch"],
    [{ theirs: { type: "ObjectBucket" } }, "PromotionSourceMismatch"],
    [elsewhere(), "PromotionForbidden"],
    [elsewhere({ "allowed-namespaces": "other" }), "PromotionForbidden"],
    [elsewhere({ "allowed-namespaces": "other, shop" }), undefined],
    [{ ...elsewhere(), mayRead: true }, undefined],
  ])("case %#", (input, reason) => expect(refusal(input)?.reason).toBe(reason));

  test("a tenant cannot tell whether another namespace's Subscription exists", () => {
    expect(refusal({ from: "lab/dev", others: [] }).message).toBe(refusal(elsewhere()).message);
  });
});

describe("commands", () => {
  const rollout = { phase: "AwaitingApproval", revision: "aaa", stage: "rest", run: "r1" };
  const promotion = { phase: "AwaitingApproval", candidate: "bbb", message: "why" };
  const waiting = (status, settings) => ({ ...named("shop/prod", settings), status });

  test("promote takes the stage first, and only what was named", () => {
    const both = waiting({ rollout, promotion });
    expect(chooseRelease(both, {}).stage.name).toBe("rest");
    expect(chooseRelease(both, { revision: "bb" })).toEqual({ revision: "bbb", goesBack: false });
    expect(() => chooseRelease(both, { revision: "bb", stage: "rest" })).toThrow("stage rest of aaa and bbb, not");
    const ahead = waiting({ promotion: { ...promotion, phase: "Ahead" } });
    expect(() => chooseRelease(ahead, {})).toThrow("nothing waits for approval in shop/prod: why");
    expect(chooseRelease(ahead, { revision: "b" }).goesBack).toBe(true);
  });

  test("promote releases only what it showed", () => {
    const shown = waiting({ promotion });
    const check = (current) => () => checkAsShown(shown, current, chooseRelease(shown, {}));
    expect(check(waiting({ promotion, rollout }))).not.toThrow();
    expect(check(waiting({ promotion: { ...promotion, candidate: "ccc" } }))).toThrow("bbb no longer waits");
    expect(check(waiting({ promotion: { ...promotion, phase: "Ahead" } }))).toThrow("bbb no longer waits");
    expect(check(waiting({ promotion }, { "pinned-revision": "aaa" }))).toThrow("since it was shown");
    expect(check({ ...shown, metadata: { ...shown.metadata, generation: 2 } })).toThrow("since it was shown");
  });

  test("approvals of stages add up within one rollout only", () => {
    const release = chooseRelease(waiting({ rollout }), {});
    const after = (stated) => releasePatch(waiting({}, { "approved-stages": stated }), release).metadata.annotations;
    expect(after("r1 canary")).toEqual(own({ "approved-stages": "r1 canary,rest" }));
    expect(after("r0 canary")).toEqual(own({ "approved-stages": "r1 rest" }));
  });

  test.each([
    ["a parent's", { annotations: { [`${ocm}/hosting-subscription`]: "shop/hub" } }, "web:1.0.0"],
    ["Flux's", { managedFields: [{ manager: "kustomize-controller" }] }, commit("a")],
    ["a promoted", { annotations: own({ "promote-from": "dev" }) }, commit("a")],
    ["a two-chart", {}, "db:1.0.0@aa,web:1.0.0@bb"],
  ])("rollback pins %s Subscription in a field that Git does not declare", (_title, metadata, revision) => {
    const patch = pinPatch({ metadata, spec: {} }, revision);
    expect(patch).toEqual({ metadata: { annotations: own({ "pinned-revision": revision }) } });
    expect(unpinPatch(patch)).toEqual({ metadata: { annotations: own({ "pinned-revision": null }) } });
  });
});
