import { readdirSync, readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { agentKinds } from "../../../src/api/kinds.ts";
import { agentSubject, refuseClusterName, reservedClusterNames } from "../../../src/api/registration/identity.ts";
import { validateJoinRequest } from "../../../src/api/registration/join-request.ts";
import { clusterLabels, clusterTaints } from "../../../src/api/registration/keys.ts";
import { clusterConditions } from "../../../src/api/registration/managed-cluster.ts";
import { crdFiles } from "../../../src/cli/install/crd-files.ts";
import { durationOfAtLeast } from "../../../src/cli/options.ts";
import { certificatesOf } from "../../../src/controllers/registration/agent/add-on-certificates.ts";
import { resourcesOf, total } from "../../../src/controllers/registration/agent/capacity.ts";
import { exposedClaims } from "../../../src/controllers/registration/agent/claims.ts";
import { statusChanges } from "../../../src/controllers/registration/agent/status-reporter.ts";
import { renewalTime } from "../../../src/controllers/registration/agent/stored-certificate.ts";
import { nextWave } from "../../../src/controllers/registration/hub/cleanup.ts";
import { defaultsPatch, desiredTaints, missingLabels } from "../../../src/controllers/registration/hub/defaults.ts";
import { expiry, observe } from "../../../src/controllers/registration/hub/leases.ts";
import { signingRequest } from "./requests.ts";

const seeded = { seed: 5, numRuns: 200 };
const east = agentSubject("east", "a1");
const [eastGroup, everyone] = east.groups;

describe("validating a signing request", () => {
  test.each([
    ["with the common group", east],
    ["without it", { ...east, groups: [eastGroup] }],
  ])("passes an agent's identity %s", async (_, subject) => {
    const request = await signingRequest("r", "east", subject, { username: east.user });
    expect(validateJoinRequest(request)).toEqual({ agentId: "a1", isRenewal: true });
  });

  test("takes another requester's for a first request", async () => {
    const request = await signingRequest("r", "east", east, { username: `${eastGroup}:a2` });
    expect(validateJoinRequest(request)).toEqual({ agentId: "a1", isRenewal: false });
  });

  test.each([
    ["a group that only starts alike", { ...east, groups: [`${eastGroup}-2`] }, {}, "groups"],
    ["an extra group", { ...east, groups: [eastGroup, "auditors"] }, {}, "groups"],
    ["only the common group", { ...east, groups: [everyone] }, {}, "groups"],
    ["another cluster's user", { ...east, user: `${eastGroup}-2:a1` }, {}, "asks to be"],
    ["no agent id", { ...east, user: `${eastGroup}:` }, {}, "asks to be"],
    ["a colon in the agent id", { ...east, user: `${eastGroup}:a:b` }, {}, "asks to be"],
    ["another signer", east, { signerName: "example.com/signer" }, "signer"],
    ["an add-on's label", east, { labels: { [clusterLabels.addOnName]: "logs" } }, "add-on"],
    ["text that is no request", east, { request: btoa("hello") }, "not one certificate request"],
  ])("refuses %s", async (_, subject, overrides, why) => {
    expect(validateJoinRequest(await signingRequest("r", "east", subject, overrides)).refusal).toContain(why);
  });

  test("refuses two requests in one", async () => {
    const request = await signingRequest("r", "east", east);
    request.spec.request = btoa(atob(request.spec.request).repeat(2));
    expect(validateJoinRequest(request).refusal).toContain("not one certificate request");
  });
});

describe("the hub's defaults", () => {
  const [earlier, now] = ["2026-01-01T00:00:00Z", "2026-02-02T00:00:00Z"];
  const cluster = (taints, available) => ({
    metadata: { name: "east" },
    spec: { taints },
    status: { conditions: available ? [{ type: clusterConditions.available, status: available }] : [] },
  });
  const gpu = { key: "gpu", value: "a", effect: "NoSelect", timeAdded: earlier };

  test.each([
    ["a new taint is stamped", [], { ...gpu, timeAdded: null }, now],
    ["an unchanged one keeps its time", [gpu], gpu, earlier],
    ["one that is stated again without its time gets it back", [gpu], { ...gpu, timeAdded: undefined }, earlier],
    ["a new value is stamped", [gpu], { ...gpu, value: "b" }, now],
    ["a new effect is stamped", [gpu], { ...gpu, effect: "NoSelectIfNew" }, now],
    ["a restarted hub believes the time", [], gpu, earlier],
  ])("%s", (_, before, taint, timeAdded) => {
    expect(desiredTaints(cluster([taint], "True"), before, Date.parse(now))).toEqual([{ ...taint, timeAdded }]);
  });

  test("computing taints twice changes nothing, and they follow availability", () => {
    const taint = fc.record({
      key: fc.constantFrom("gpu", ...Object.values(clusterTaints)),
      effect: fc.constantFrom("NoSelect", "PreferNoSelect"),
      timeAdded: fc.constantFrom(undefined, earlier),
    });
    const taints = fc.uniqueArray(taint, { selector: ({ key, effect }) => key + effect });
    const wanted = { True: [], False: [clusterTaints.unavailable], Unknown: [clusterTaints.unreachable] };
    fc.assert(
      fc.property(
        taints,
        taints,
        fc.constantFrom("True", "False", "Unknown", undefined),
        (stated, before, available) => {
          const settled = desiredTaints(cluster(stated, available), before, Date.parse(now));
          expect(settled.map(({ key }) => key).filter((key) => key !== "gpu")).toEqual(wanted[available ?? "Unknown"]);
          expect(desiredTaints(cluster(settled, available), settled, 0)).toEqual(settled);
        },
      ),
      seeded,
    );
  });

  test.each([
    [{}, { "id.k8s.io": "k", "id.openshift.io": "o" }, "o"],
    [{}, { "id.k8s.io": "k" }, "k"],
    [{}, { "id.k8s.io": "no label value" }, undefined],
    [{ clusterID: "mine" }, { "id.k8s.io": "k" }, undefined],
  ])("with labels %j and claims %j, clusterID becomes %s", (labels, claims, clusterID) => {
    const clusterClaims = Object.entries(claims).map(([name, value]) => ({ name, value }));
    expect(missingLabels({ metadata: { name: "east", labels }, status: { clusterClaims } }).clusterID).toBe(clusterID);
  });

  test("automatic acceptance leaves a denied cluster denied", () => {
    const denied = { ...cluster([]), status: { conditions: [{ type: clusterConditions.accepted, status: "False" }] } };
    const circumstances = { earlierTaints: [], acceptsEveryone: true, now: 0 };
    expect(defaultsPatch(cluster([]), circumstances).spec.hubAcceptsClient).toBe(true);
    expect(defaultsPatch(denied, circumstances).spec.hubAcceptsClient).toBeUndefined();
  });
});

describe("a lease", () => {
  const lease = (renewTime) => ({ metadata: { creationTimestamp: "1970-01-01T00:00:01Z" }, spec: { renewTime } });

  test("is timed by the hub, whatever the agent's clock says", () => {
    const future = lease("2100-01-01T00:00:00Z");
    const observed = observe(observe(undefined, lease(undefined), 0), future, 50_000);
    expect(expiry(observe(observed, future, 90_000), future, 5000)).toBe(55_000);
    expect(observed.skew).toBeGreaterThan(5000);
  });

  test("without renewTime has expired, unless it is new", () => {
    expect(expiry(observe(undefined, lease(undefined), 90_000), lease(undefined), 5000)).toBe(6000);
  });
});

test("clean-up takes the lowest priority first, and an invalid one for zero", () => {
  const objects = (...priorities) =>
    priorities.map((name) => ({
      metadata: { name, annotations: { "open-cluster-management.io/cleanup-priority": name } },
    }));
  expect(nextWave(objects("100", "9", "10"))).toEqual(objects("9"));
  expect(nextWave(objects("1", "101", "-1", "soon", "0"))).toEqual(objects("101", "-1", "soon", "0"));
});

describe("capacity", () => {
  test.each([
    [["4", "3500m"], "7500m"],
    [["1500m", "500m"], "2"],
    [["16Gi", "16Gi"], "32Gi"],
    [["16374584Ki", "1Gi"], "17423160Ki"],
    [["1G", "1Ki"], "1000001024"],
    [["1e3", "1k"], "2k"],
    [["9007199254740993", "2"], "9007199254740995"],
    [["0", "0"], "0"],
  ])("%j adds up to %s", (amounts, sum) => {
    expect(total(amounts.map((x) => ({ x })))).toEqual({ x: sum });
  });

  test("keeps others' keys, drops stale allocatables, and leaves what was unreadable", () => {
    const status = {
      capacity: { socket: 2, cpu: "1" },
      allocatable: { cpu: "1" },
      clusterClaims: [{ name: "a", value: "b" }],
    };
    const cordoned = { spec: { unschedulable: true }, status: { capacity: { cpu: "4" }, allocatable: { cpu: "3" } } };
    expect(statusChanges({ status }, { resources: [resourcesOf(cordoned)] })).toEqual({
      capacity: { socket: 2, cpu: "4" },
      allocatable: { cpu: null },
    });
    expect(statusChanges({ status }, {})).toEqual({});
  });
});

test("twenty custom claims are reported by default", () => {
  const names = ["id.k8s.io", ...Array.from({ length: 25 }, (_, index) => `c${index + 10}`)];
  const claims = names.map((name) => ({ metadata: { name }, spec: { value: "v" } })).reverse();
  expect(exposedClaims(claims, {}).map(({ name }) => name)).toEqual(names.slice(0, 21));
});

test("a certificate is renewed with a fifth to a quarter of its life left, or when its subject changes", () => {
  const facts = { subject: { ...east, groups: [everyone, eastGroup], units: [] }, notBefore: 1000, notAfter: 2000 };
  expect([0, 1].map((jitter) => renewalTime(facts, east, jitter))).toEqual([1800, 1750]);
  expect(renewalTime(facts, { ...east, groups: [eastGroup] }, 0)).toBe(0);
});

test("an add-on's custom signer gets a Secret of its own, in either API version", () => {
  const signerName = "example.com/logs";
  const of = (registration) =>
    certificatesOf({ metadata: { name: "logs" }, spec: {}, status: { registrations: [registration] } }, "east");
  const alpha = of({ signerName, subject: { user: "u", groups: ["g"], organizationUnit: ["ou"] } });
  expect(alpha).toMatchObject([
    {
      subject: { user: "u", groups: ["g"], units: ["ou"] },
      secret: { namespace: "open-cluster-management-agent-addon", name: "logs-example.com-logs-client-cert" },
    },
  ]);
  expect(
    of({ customSigner: { signerName, subject: { user: "u", groups: ["g"], organizationUnits: ["ou"] } } }),
  ).toEqual(alpha);
});

test("durations are read whole or refused", () => {
  expect(["1h30m", "1.5s", "250ms"].map(durationOfAtLeast())).toEqual([5_400_000, 1500, 250]);
  for (const text of ["", "5", "1h 30m", "-1s", "soon"]) expect(() => durationOfAtLeast()(text)).toThrow("such as");
  expect(() => durationOfAtLeast("10m")("9m")).toThrow("at least 10m");
});

test("the admission policy and the code reserve the same names", () => {
  const policy = readFileSync(new URL("../../../deploy/install/cluster-admission.yaml", import.meta.url), "utf8");
  expect(policy.replace(/\s+/g, " ")).toContain(`['${reservedClusterNames.join("', '")}']`);
  for (const name of [...reservedClusterNames, "a.b", "a".repeat(64), ""])
    expect(refuseClusterName(name)).toBeDefined();
});

test("deploy/agent holds the agent's current CRDs", () => {
  const folder = new URL("../../../deploy/agent/crds/", import.meta.url);
  const files = readdirSync(folder).map((name) => [name, readFileSync(new URL(name, folder), "utf8")]);
  expect(new Map(files), "run: npm run generate").toEqual(crdFiles(agentKinds));
});
