import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { systemClock } from "../../../src/kube/clock.ts";
import { directChoice, ruleChoice } from "../../../src/subscription/fleet/placement/choices.ts";
import { WakeScheduler } from "../../../src/subscription/fleet/wake-scheduler.ts";

const cluster = (name, labels = {}, available = "True") => ({
  metadata: { name, labels },
  status: { conditions: [{ type: "ManagedClusterConditionAvailable", status: available }] },
});
const changed = (before, after) => ({ type: "cluster", name: (after ?? before).metadata.name, before, after });

let woken;
let wakes;
beforeEach(() => {
  vi.useFakeTimers();
  woken = [];
  wakes = new WakeScheduler(systemClock, (key) => woken.push(key));
});
afterEach(() => vi.useRealTimers());

describe("which Subscriptions a change wakes", () => {
  const [shop, bank, other] = [cluster("a", { team: "shop" }), cluster("b", { team: "bank" }), cluster("c")];
  const direct = (placement) => directChoice({ spec: { placement } }, [shop, bank, other]);
  const rule = {
    metadata: {},
    spec: { clusterSelector: { matchLabels: { team: "bank" } } },
    status: { decisions: [{ clusterName: "b" }] },
  };
  beforeEach(() => {
    for (const [key, served, choice] of [
      ["shop/selects", ["a", "leaving"], direct({ clusterSelector: { matchLabels: { team: "shop" } } })],
      ["shop/names", [], direct({ clusters: [{ name: "future" }] })],
      ["bank/ruled", ["b"], { ...ruleChoice("bank/rule", rule, []), placement: "bank/rule" }],
    ]) {
      wakes.follow(key, new Set(served));
      wakes.narrowTo(key, choice);
    }
  });

  test.each([
    ["a chosen cluster falls silent", changed(shop, cluster("a", shop.metadata.labels, "Unknown")), ["shop/selects"]],
    ["a cluster that no one has changes", changed(other, cluster("c", { zone: "1" })), []],
    ["a cluster comes to match", changed(other, cluster("c", { team: "shop" })), ["shop/selects"]],
    ["a cluster changes teams", changed(shop, cluster("a", { team: "bank" })), ["shop/selects", "bank/ruled"]],
    ["a cluster that is leaving is deleted", changed(cluster("leaving"), undefined), ["shop/selects"]],
    ["a named cluster joins", changed(undefined, cluster("future")), ["shop/names"]],
    ["another cluster takes that name", changed(other, cluster("c", { name: "future" })), ["shop/names"]],
    ["a cluster that fits is away", changed(undefined, cluster("d", { team: "bank" }, "Unknown")), ["bank/ruled"]],
    ["a rule's decisions change", { type: "placement", key: "bank/rule" }, ["bank/ruled"]],
    ["another rule's change", { type: "placement", key: "bank/other" }, []],
    ["a binding changes", { type: "sets", namespace: "shop" }, ["shop/selects", "shop/names"]],
    ["a set changes", { type: "sets", namespace: undefined }, ["shop/selects", "shop/names", "bank/ruled"]],
  ])("%s", (_, change, expected) => {
    wakes.fleetChanged(change);
    vi.runAllTimers();
    expect(woken.sort()).toEqual(expected.sort());
  });

  test("a ClusterInfo wakes those that have its cluster", () => {
    wakes.infoChanged("b");
    vi.runAllTimers();
    expect(woken).toEqual(["bank/ruled"]);
  });

  test("without a choice everything wakes it, until it is forgotten", () => {
    wakes.narrowTo("shop/names", undefined);
    wakes.fleetChanged({ type: "placement", key: "bank/other" });
    vi.runAllTimers();
    wakes.fleetChanged({ type: "placement", key: "bank/other" });
    wakes.forget("shop/names");
    vi.runAllTimers();
    expect(woken).toEqual(["shop/names"]);
  });
});

describe("how soon agents' reports wake a Subscription", () => {
  const key = "shop/app";
  const send = (count) => {
    const names = Array.from({ length: count }, (_, index) => `cluster${index}`);
    wakes.follow(key, new Set(names));
    for (const name of names) wakes.awaitReport(key, name, 2);
    return names;
  };
  const report = (namespace, reason = "Healthy", sequence = 2) =>
    wakes.deliveryChanged(
      { metadata: { namespace }, spec: { subscription: key, sequence: 2 }, status: { sequence, health: { reason } } },
      true,
    );

  test.each([
    [30, 1],
    [300, 2],
    [3000, 4],
  ])("%i reports, 5 ms apart, cause %i reconciles, the last at once", (count, reconciles) => {
    for (const name of send(count)) {
      vi.advanceTimersByTime(5);
      report(name);
    }
    vi.advanceTimersByTime(1);
    expect(woken).toHaveLength(reconciles);
    expect(vi.getTimerCount()).toBe(0);
  });

  test.each([
    ["is still progressing", "Progressing", 2],
    ["reports on an earlier spec", "Healthy", 1],
  ])("a cluster that %s is not the last, and delays the others by a bounded time", (_, reason, sequence) => {
    const [slow, ...others] = send(300);
    for (const name of others) report(name);
    report(slow, reason, sequence);
    vi.advanceTimersByTime(1299);
    expect(woken).toEqual([]);
    vi.advanceTimersByTime(1);
    expect(woken).toEqual([key]);
  });

  test("a cluster that has fallen silent is not waited for", () => {
    const [silent, ...others] = send(300);
    wakes.fleetChanged(changed(cluster(silent), cluster(silent, {}, "Unknown")));
    for (const name of others) report(name);
    vi.advanceTimersByTime(1);
    expect(woken).toEqual([key]);
  });

  test("an agent that reports without being asked cannot hasten reconciles", () => {
    const names = send(3000);
    for (const name of names) report(name);
    vi.advanceTimersByTime(1);
    for (let index = 0; index < 300; index++) {
      report(names[0], index % 2 ? "Healthy" : "Progressing");
      vi.advanceTimersByTime(10);
    }
    expect(woken).toHaveLength(2);
  });
});
