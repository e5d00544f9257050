import fc from "fast-check";
import { expect, test } from "vitest";
import { healthOf } from "../../src/apply/rules/health.ts";
import { relations } from "../../src/apply/rules/related-health.ts";

const is = (type, status = "True", rest = {}) => ({ type, status, ...rest });
const rolledOut = { observedGeneration: 2, replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2 };
const daemons = {
  observedGeneration: 2,
  desiredNumberScheduled: 3,
  updatedNumberScheduled: 3,
  numberReady: 3,
  numberAvailable: 3,
};
const object = (type, status, spec = {}) => {
  const [kind, apiVersion = "v1"] = type.split(" ").reverse();
  return { apiVersion, kind, metadata: { name: "x", generation: 2 }, spec: { replicas: 2, ...spec }, status };
};

const upgrade = "cluster.open-cluster-management-extension.io/v1beta1 ManagedClustersUpgrade";

const curator = "cluster.open-cluster-management.io/v1beta1 ClusterCurator";
const curation = (name, status, reason) => ({
  conditions: [is("clustercurator-job", status, { reason, message: `j DesiredCuration: ${name}` })],
});

const podWith = (list, container) => ({
  phase: "Running",
  conditions: [is("Ready", "False", { lastTransitionTime: "2030-01-02T00:00:00Z" })],
  [list]: [{ name: "fine" }, { name: "web", ready: false, ...container }],
});
const waitingFor = (reason) => ({ state: { waiting: { reason } } });
const runningSince = (startedAt) => ({ restartCount: 5, state: { running: { startedAt } } });

const cases = [
  ["apps/v1 Deployment", rolledOut, "Healthy"],
  ["apps/v1 Deployment", {}, "Progressing", { replicas: 0 }],
  ["apps/v1 Deployment", { ...rolledOut, updatedReplicas: 1 }, "Progressing"],
  ["apps/v1 Deployment", { ...rolledOut, replicas: 3 }, "Progressing"],
  [
    "apps/v1 Deployment",
    { ...rolledOut, conditions: [is("Progressing", "False", { reason: "ProgressDeadlineExceeded" })] },
    "Failed",
  ],
  ["apps/v1 StatefulSet", { ...rolledOut, updatedReplicas: 1 }, "Progressing"],
  [
    "apps/v1 StatefulSet",
    { ...rolledOut, updatedReplicas: 1 },
    "Healthy",
    { updateStrategy: { rollingUpdate: { partition: 1 } } },
  ],
  ["apps/v1 DaemonSet", daemons, "Healthy"],
  ["apps/v1 DaemonSet", { ...daemons, numberAvailable: 2 }, "Progressing"],
  ["batch/v1 Job", { active: 1 }, "Progressing"],
  ["batch/v1 Job", { conditions: [is("Complete")] }, "Healthy"],
  ["batch/v1 Job", { conditions: [is("Failed")] }, "Failed"],
  ["Pod", { phase: "Running", conditions: [is("Ready", "False")] }, "Progressing"],
  ["Pod", podWith("containerStatuses", waitingFor("CrashLoopBackOff")), "Failed"],
  ["Pod", podWith("initContainerStatuses", waitingFor("CrashLoopBackOff")), "Failed"],
  ["Pod", podWith("containerStatuses", waitingFor("ImagePullBackOff")), "Failed"],
  ["Pod", podWith("containerStatuses", waitingFor("ContainerCreating")), "Progressing"],
  ["Pod", podWith("containerStatuses", { restartCount: 1, state: { terminated: { exitCode: 1 } } }), "Progressing"],
  ["Pod", podWith("containerStatuses", { restartCount: 3, state: { terminated: { exitCode: 1 } } }), "Failed"],
  ["Pod", podWith("containerStatuses", runningSince("2030-01-03T00:00:00Z")), "Failed"],
  ["Pod", podWith("containerStatuses", runningSince("2030-01-01T00:00:00Z")), "Progressing"],
  ["apps/v1 Deployment", { ...rolledOut, updatedReplicas: 0 }, "Healthy", { paused: true }],
  ["apps/v1 Deployment", { observedGeneration: 2 }, "Healthy", { paused: true }],
  ["apps/v1 Deployment", { ...rolledOut, readyReplicas: 1 }, "Progressing", { paused: true }],
  ["example.com/v1 Thing", { observedGeneration: "1", conditions: [is("Ready")] }, "Progressing"],
  ["example.com/v1 Thing", { observedGeneration: "2", conditions: [is("Ready")] }, "Healthy"],
  ["example.com/v1 Thing", { observedGeneration: "1e0f", conditions: [is("Ready")] }, "Healthy"],
  ["example.com/v1 Thing", { conditions: [is("Ready", "True", { observedGeneration: "1" })] }, "Progressing"],
  ["PersistentVolumeClaim", { phase: "Pending" }, "Progressing"],
  ["PersistentVolumeClaim", { phase: "Bound" }, "Healthy"],
  ["apiextensions.k8s.io/v1 CustomResourceDefinition", { conditions: [is("Established")] }, "Healthy"],
  ["apiextensions.k8s.io/v1 CustomResourceDefinition", { conditions: [is("NamesAccepted", "False")] }, "Failed"],
  [upgrade, undefined, "Progressing"],
  [upgrade, { conditions: [is("Selected", "False"), is("Complete", "False")] }, "Progressing"],
  [upgrade, { conditions: [is("Selected"), is("InProgress"), is("Complete", "False")] }, "Progressing"],
  [upgrade, { conditions: [is("Selected"), is("Complete")] }, "Healthy"],
  [upgrade, { conditions: [is("Selected", "True", { observedGeneration: 1 }), is("Complete")] }, "Progressing"],
  [upgrade, { conditions: [is("Selected"), is("Complete", "False"), is("Failed")] }, "Failed"],
  [curator, undefined, "Healthy"],
  [curator, undefined, "Progressing", { desiredCuration: "install" }],
  [curator, curation("install", "False", "Job_waiting"), "Progressing"],
  [curator, curation("install", "False", "Job_has_finished"), "Progressing"],
  [curator, curation("install", "True", "Job_has_finished"), "Healthy"],
  [curator, curation("install", "True", "Job_failed"), "Failed"],
  [curator, curation("upgrade", "True", "Job_failed"), "Failed", { desiredCuration: "upgrade" }],
  [curator, curation("upgrade", "True", "Job_failed"), "Healthy"],
  ["example.com/v1 Thing", undefined, "Unknown"],
  ["example.com/v1 Thing", { conditions: [is("Ready")] }, "Healthy"],
  ["example.com/v1 Thing", { conditions: [is("Ready", "True", { observedGeneration: 1 })] }, "Progressing"],
  ["example.com/v1 Thing", { conditions: [is("Ready"), is("Reconciling")] }, "Progressing"],
  ["example.com/v1 Thing", { conditions: [is("Ready", "False"), is("Stalled")] }, "Failed"],
];

test.each(cases)("%s with %j is %s", (type, status, state, spec = {}) => {
  expect(healthOf(object(type, status, spec), type.startsWith("example")).state).toBe(state);
});

test.each(cases)("%s with %j says nothing about a newer generation", (type, status) => {
  expect(healthOf(object(type, { ...status, observedGeneration: 1 }), true).state).toBe("Progressing");
});

test("a status of any shape gives a verdict", () => {
  const status = fc.oneof(
    fc.jsonValue(),
    fc.record({ conditions: fc.jsonValue(), observedGeneration: fc.jsonValue() }),
  );
  fc.assert(
    fc.property(fc.constantFrom(...cases.map(([type]) => type)), status, (type, value) => {
      expect(["Healthy", "Progressing", "Failed", "Unknown"]).toContain(healthOf(object(type, value), true).state);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test.each([
  ["ReplicaSet", "web-5d8f", 3, "Deployment/web"],
  ["StatefulSet", "db", 3, "StatefulSet/db"],
  ["StatefulSet", "db", 2, undefined],
])("a crashing Pod of %s %s, after %i restarts, fails %s", (kind, name, restartCount, workload) => {
  const status = podWith("containerStatuses", { restartCount, ...waitingFor("CrashLoopBackOff") });
  const metadata = {
    name: "p",
    labels: { "pod-template-hash": "5d8f" },
    ownerReferences: [{ kind, name, controller: true }],
  };
  expect(relations.Pod.read({ metadata, status })?.name).toBe(workload);
});
