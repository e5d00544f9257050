import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { clusterCurators } from "../../../src/api/curator/cluster-curator.ts";
import { failed, running, succeeded } from "../../../src/api/curator/conditions.ts";
import { progressOf } from "../../../src/api/curator/progress.ts";
import { runOf, upgradeRequestOf } from "../../../src/api/curator/run.ts";
import { clusterDeployments, machinePools } from "../../../src/api/provisioning/hive.ts";
import { hostedClusters, nodePools } from "../../../src/api/provisioning/hypershift.ts";
import { withHandOffs } from "../../../src/apply/rules/hand-off.ts";
import { stageOf } from "../../../src/apply/rules/kinds.ts";
import { admit, flowOf } from "../../../src/controllers/curator/flow.ts";
import { jobFor } from "../../../src/controllers/curator/job.ts";
import { removalBlocker } from "../../../src/controllers/curator/namespace-removal.ts";
import { endPatch, idlePatch, runFor } from "../../../src/controllers/curator/patches.ts";
import { requestOf } from "../../../src/controllers/curator/request.ts";
import { supervise } from "../../../src/controllers/curator/supervise.ts";
import { timeoutsOf, validateTimeouts } from "../../../src/controllers/curator/timeouts.ts";

const start = "2026-01-01T00:00:00Z";
const minutesLater = (minutes) => Date.parse(start) + minutes * 60_000;

function curator(spec, { run, conditions = [], namespace = "c", annotations, operation } = {}) {
  const record = run && { format: 1, uid: "u", id: "r", curation: "install", since: start, steps: [], ...run };
  return {
    apiVersion: "cluster.open-cluster-management.io/v1beta1",
    kind: "ClusterCurator",
    metadata: {
      name: "c",
      namespace,
      uid: "u",
      annotations: { ...annotations, "fleetsync.io/curation": JSON.stringify(record) },
    },
    spec,
    operation,
    status: { conditions: conditions.map((condition) => ({ ...condition, lastTransitionTime: start })) },
  };
}
const upgrading = (upgrade, more) => curator({ desiredCuration: "upgrade", upgrade }, more);
const job = (podSpec) => ({ spec: { template: { spec: podSpec } } });
const step = (name) => ({ name, command: ["./curator", name] });

describe("the steps", () => {
  const hooked = { prehook: [{ name: "a" }], posthook: [{ name: "b" }] };
  const namesOf = (object) =>
    flowOf(object, requestOf(object), false)
      .steps.map(({ name }) => name)
      .join(" ");
  test.each([
    [{ desiredCuration: "install" }, "activate-and-monitor monitor-import"],
    [{ desiredCuration: "scale", scale: hooked }, "prehook-ansiblejob monitor-scale posthook-ansiblejob"],
    [
      { desiredCuration: "destroy", install: { overrideJob: job({ containers: [step("monitor")] }) } },
      "destroy-cluster monitor-destroy",
    ],
    [{ desiredCuration: "upgrade", upgrade: { ...hooked, channel: "x" } }, "upgrade-cluster monitor-upgrade"],
    [
      { desiredCuration: "upgrade", upgrade: { desiredUpdate: "4.2.0", intermediateUpdate: "4.1.0" } },
      "intermediate-upgrade-cluster intermediate-monitor-upgrade final-upgrade-cluster final-monitor-upgrade",
    ],
  ])("of %j", (spec, names) => expect(namesOf(curator(spec))).toBe(names));
});

test("the steps of a Job are told the hub's mirror", () => {
  const object = curator({ desiredCuration: "install" });
  const { initContainers } = jobFor(object, "j", flowOf(object, requestOf(object), false), "ours", "mirror.example")
    .spec.template.spec;
  expect(initContainers[0].env).toContainEqual({ name: "CURATOR_RELEASE_MIRROR", value: "mirror.example" });
});

describe("an overrideJob", () => {
  function podOf(podSpec, allowed = false) {
    const object = curator({ desiredCuration: "install", install: { overrideJob: job(podSpec) } });
    return jobFor(object, "j", flowOf(object, requestOf(object), allowed), "ours").spec.template.spec;
  }
  const reaching = { hostNetwork: true, hostPID: true, serviceAccountName: "admin", nodeSelector: { a: "b" } };
  const volumes = [
    { name: "node", hostPath: { path: "/" } },
    { name: "scratch", emptyDir: {} },
  ];

  test("cannot make a built-in step run anything else", () => {
    const extras = {
      image: "x",
      env: [{ name: "NODE_OPTIONS" }],
      lifecycle: {},
      volumeMounts: volumes,
      resources: { limits: {} },
    };
    const pod = podOf({
      ...reaching,
      volumes,
      initContainers: [{ ...step("monitor"), ...extras }],
      containers: [step("complete")],
    });
    expect(pod).toMatchObject({
      serviceAccountName: "fleetsync-curator-c",
      nodeSelector: { a: "b" },
      initContainers: [{ image: "ours", command: ["fleetsync", "curate", "monitor", "c"], resources: { limits: {} } }],
      containers: [{ name: "done" }],
    });
    expect(JSON.stringify(pod)).not.toMatch(/NODE_OPTIONS|lifecycle|volume|host/);
  });

  test("keeps a user's container away from its node", () => {
    const securityContext = { privileged: true, capabilities: { add: ["SYS_ADMIN"] } };
    const own = { name: "mine", image: "x", securityContext, volumeMounts: volumes.map(({ name }) => ({ name })) };
    const pod = podOf({ ...reaching, volumes, containers: [own] }, true);
    expect(pod).toMatchObject({
      volumes: [{ name: "scratch" }],
      initContainers: [{ image: "x", volumeMounts: [{ name: "scratch" }] }],
    });
    expect(JSON.stringify(pod)).not.toMatch(/privileged|SYS_ADMIN|host/);
  });

  test.each([
    [{ containers: [{ name: "a", command: ["./curator-evil"] }] }, "--allow-curator-containers"],
    [{ containers: [{ name: "a", command: ["fleetsync", "run"] }] }, "--allow-curator-containers"],
    [{ containers: [step("constructor")] }, 'names the step "constructor"'],
    [{ containers: [{ ...step("monitor"), args: ["other"] }] }, "only a step and the cluster c"],
    [{ containers: [{ ...step("monitor"), args: ["c", "-n", "x"] }] }, "only a step and the cluster c"],
    [{ containers: [step("monitor"), step("monitor")] }, "the name monitor is taken"],
    [{ containers: [step("done")] }, "has no steps"],
    [{ containers: "monitor" }, "spec.install.overrideJob.spec.template.spec.containers: "],
  ])("refuses %j", (podSpec, message) => expect(() => podOf(podSpec)).toThrow(message));
});

describe("an upgrade that stays in the spec", () => {
  const last = { desiredUpdate: "4.19.1", channel: "stable-4.19" };
  const after = (hasFailed) => ({
    run: { state: "Succeeded", settled: { ...upgradeRequestOf(upgrading(last)), failed: hasFailed } },
  });
  test.each([
    [last, false, false],
    [last, true, false],
    [{ ...last, monitorTimeout: 9 }, true, false],
    [{ ...last, desiredUpdate: "4.19.2" }, false, true],
    [{ ...last, nodePoolNames: ["a"] }, false, true],
    [{ ...last, channel: undefined }, false, false],
    [{ ...last, channel: undefined }, true, true],
  ])("%j, after failed=%s, runs=%s", (upgrade, hasFailed, runs) => {
    expect(requestOf(upgrading(upgrade, after(hasFailed))) !== undefined).toBe(runs);
  });

  test("is not run again when OCM's controller has done it", () => {
    const conditions = [succeeded("clustercurator-job", "j DesiredCuration: upgrade Version (4.19.1;stable-4.19;;;)")];
    expect(requestOf(upgrading(last, { conditions }))).toBeUndefined();
    expect(requestOf(upgrading({ desiredUpdate: "4.19.2" }, { conditions }))).toBeDefined();
  });

  test("is forgotten when it is withdrawn", () => {
    expect(idlePatch(upgrading(last, after(true)))).toBeUndefined();
    expect(idlePatch(curator({ upgrade: last }, after(true))).run).toMatchObject({ settled: undefined });
  });
});

describe("admission", () => {
  const claims = [{ name: "version.openshift.io", value: "4.16.5" }];
  const imported = { pools: [], managed: { metadata: {}, status: { clusterClaims: claims } } };
  const history = [{ state: "Completed", version: "4.16.5" }];
  const hosted = (version) => ({
    hosted: { status: { version: { history } } },
    pools: [{ metadata: {}, status: { version } }],
  });
  const twoHops = (intermediateUpdate, desiredUpdate) => ({ intermediateUpdate, desiredUpdate });
  test.each([
    [{}, imported, "refuse spec.upgrade needs"],
    [{ desiredUpdate: "4.17" }, imported, "refuse spec.upgrade.desiredUpdate must be a full version"],
    [{ desiredUpdate: "4.16.4" }, imported, "refuse the cluster is at 4.16.5"],
    [{ desiredUpdate: "4.16.5" }, imported, "skip"],
    [{ desiredUpdate: "4.16.50" }, imported, "start"],
    [{ desiredUpdate: "4.16.6" }, { pools: [] }, "wait"],
    [{ desiredUpdate: "4.16.6" }, { managed: { metadata: { labels: { vendor: "EKS" } } } }, "refuse only OpenShift"],
    [{ desiredUpdate: "4.16.6", upgradeType: "NodePools" }, imported, "refuse spec.upgrade.upgradeType is only"],
    [twoHops("4.17.1", "4.18.1"), imported, "start"],
    [twoHops("4.16.5", "4.17.1"), imported, "start"],
    [twoHops("4.18.1", "4.19.1"), imported, "refuse each hop"],
    [twoHops("4.17.1", "4.19.1"), imported, "refuse each hop"],
    [twoHops("4.17.1", "4.18.1"), hosted("4.16.5"), "refuse spec.upgrade.intermediateUpdate is not supported"],
    [{ upstream: "https://u" }, hosted("4.16.5"), "refuse spec.upgrade.upstream is not supported"],
    [{ desiredUpdate: "4.16.5" }, hosted("4.16.5"), "skip"],
    [{ desiredUpdate: "4.16.5" }, hosted("4.16.4"), "start"],
  ])("of the upgrade %j (case %#)", (upgrade, found, expected) => {
    const { verdict, why } = admit(upgrading(upgrade), requestOf(upgrading(upgrade)), found);
    expect(`${verdict} ${why}`).toContain(expected);
  });

  const hive = (installed) => ({ pools: [], deployment: { spec: { installed } } });
  test.each([
    ["upgrade", hive(true), "skip"],
    ["scale", hosted("4.16.5"), "skip"],
    ["destroy", hive(false), "start"],
    ["install", hive(true), "start"],
    [undefined, hive(true), "start"],
  ])("of an install after %s (case %#)", (curation, found, verdict) => {
    const object = curator({ desiredCuration: "install" }, { run: curation && { curation, state: "Succeeded" } });
    expect(admit(object, requestOf(object), found).verdict).toBe(verdict);
  });

  test("an imported cluster is not destroyed, and a cluster of the same name in another namespace is not upgraded", () => {
    expect(admit(curator({}), { curation: "destroy" }, imported).verdict).toBe("refuse");
    const foreign = upgrading({ desiredUpdate: "4.16.6" }, { namespace: "tenant" });
    expect(admit(foreign, requestOf(foreign), imported).verdict).toBe("wait");
  });
});

describe("supervision", () => {
  const steps = [{ name: "monitor", action: "monitor" }, { name: "mine" }];
  const ended = (type, reason) => ({ metadata: {}, status: { conditions: [{ type, status: "True", reason }] } });
  const active = { metadata: {} };
  const begun = [running("monitor", "")];
  test.each([
    ["a Job that is yet to be made", { created: false }, undefined, "create"],
    ["a deleted Job", {}, undefined, "resume"],
    ["a killed Job", { conditions: begun }, ended("Failed"), "resume"],
    ["a Job that is killed for the sixth time", { attempt: 6 }, ended("Failed"), "abandon"],
    ["a killed Job whose request was withdrawn", { spec: { desiredCuration: undefined } }, ended("Failed"), "abandon"],
    ["a removed lock", { spec: { curatorJob: undefined } }, active, "resume"],
    ["a failed step", { conditions: [failed("monitor", "no")] }, active, "fail"],
    ["a failure in a user's container", { conditions: [succeeded("monitor")] }, ended("Failed"), "abandon"],
    ["a Job past its own deadline", {}, ended("Failed", "DeadlineExceeded"), "abandon"],
    ["a Job that ends without its steps", {}, ended("Complete"), "abandon"],
    ["a finished Job", { conditions: [succeeded("monitor"), succeeded("mine")] }, ended("Complete"), "succeed"],
    ["a pod that is slow to start", { minutes: 9 }, active, "watch"],
    ["a pod that never starts", { minutes: 10 }, active, "abandon"],
    ["a long step", { conditions: begun, minutes: 129 }, active, "watch"],
    ["a step that has hung", { conditions: begun, minutes: 130 }, active, "abandon"],
  ])("of %s", (_what, { created = true, attempt = 1, conditions, spec, minutes = 0 }, found, action) => {
    const run = { state: "Running", steps, job: { name: "j", attempt, created } };
    const object = curator({ desiredCuration: "install", curatorJob: "j", ...spec }, { run, conditions });
    expect(supervise(object, runOf(object), found, minutesLater(minutes)).action).toBe(action);
  });
});

test("ending a run clears only the request that it served", () => {
  const curations = fc.constantFrom("install", "scale", "upgrade", "destroy");
  fc.assert(
    fc.property(
      curations,
      curations,
      fc.option(fc.constant("no"), { nil: undefined }),
      (served, askedSince, failure) => {
        const first = curator({ desiredCuration: served });
        const { run, spec } = endPatch(curator({ desiredCuration: askedSince }), runFor(first, requestOf(first), 0), {
          failure,
        });
        const desiredCuration = spec.desiredCuration === null ? undefined : askedSince;
        const next = requestOf(curator({ desiredCuration }, { run }));
        expect(next?.curation).toBe(served === askedSince ? undefined : askedSince);
      },
    ),
    { seed: 8 },
  );
});

test("a curator that was saved to Git with its lock, record and status does not get them back", () => {
  const saved = curator(
    { desiredCuration: "install", curatorJob: "old" },
    { run: { state: "Running" }, conditions: [running("monitor", "")] },
  );
  const { annotations } = withHandOffs(saved, undefined, false).metadata;
  const live = curator({}, { run: { state: "Succeeded" }, annotations });
  const sent = withHandOffs(saved, live, false);
  expect([sent.spec, sent.status, runOf(sent).state]).toEqual([{}, live.status, "Succeeded"]);
  expect(runOf({ ...saved, metadata: { ...saved.metadata, uid: "new" } })).toBeUndefined();
});

test("a commit's curator is applied after the cluster and the pools that it will look at", () => {
  for (const kind of [clusterDeployments, machinePools, hostedClusters, nodePools])
    expect(stageOf(kind)).toBeLessThan(stageOf(clusterCurators));
});

test("timeouts fall back when they are not above zero, and a mistyped one is refused", () => {
  const timeouts = timeoutsOf(
    curator({ install: { jobMonitorTimeout: -1 }, upgrade: { monitorTimeout: 0 } }),
    "install",
  );
  expect([timeouts.jobMonitor.milliseconds, timeouts.upgrade.milliseconds]).toEqual([300_000, 7_200_000]);
  expect(validateTimeouts(curator({}, { annotations: { "fleetsync.io/hook-timeout": "1h" } }))).toContain(
    "number of minutes",
  );
});

test.each([
  [{}, undefined],
  [{ clusters: [{ kind: "HostedCluster", metadata: { name: "guest" } }] }, "refuse"],
  [{ clusters: [{ kind: "ClusterDeployment", metadata: { deletionTimestamp: start } }] }, "wait"],
  [{ managed: { metadata: {}, spec: { hubAcceptsClient: true } } }, "refuse"],
  [{ pods: [{ metadata: { name: "busy" }, status: { phase: "Running" } }] }, "wait"],
  [{ pods: [{ metadata: { name: "c-uninstall-x" }, status: { phase: "Running" } }] }, undefined],
])("deleting a namespace with %j", (contents, verdict) => {
  const self = curator({});
  expect(removalBlocker(self, { clusters: [self], pods: [], ...contents })?.verdict).toBe(verdict);
});

test("a system namespace is never deleted", () => {
  const metadata = { name: "kube-system", namespace: "kube-system" };
  expect(removalBlocker({ metadata }, { clusters: [], pods: [] }).verdict).toBe("refuse");
});

test("the steps of OCM's controller are read from its conditions", () => {
  const conditions = [
    running("clustercurator-job", "curator-job-d9pwh DesiredCuration: install"),
    succeeded("prehook-ansiblejob"),
    succeeded("current-ansiblejob"),
    running("activate-and-monitor", ""),
  ];
  expect(progressOf(curator({}, { conditions }))).toMatchObject({
    curation: "install",
    job: "curator-job-d9pwh",
    state: "Running",
    steps: [
      { name: "prehook-ansiblejob", state: "Succeeded" },
      { name: "activate-and-monitor", state: "Running" },
    ],
  });
});
