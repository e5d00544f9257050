import fc from "fast-check";
import { expect, test } from "vitest";
import { healthOf } from "../../src/apply/rules/health.ts";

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
