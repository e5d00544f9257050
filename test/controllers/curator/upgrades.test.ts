import { describe, expect, test } from "vitest";
import { upgradeRequestOf } from "../../../src/api/curator/run.ts";
import { hostedBlock, imageToRestore, releaseImageLike } from "../../../src/clusterversion/hosted.ts";
import { requestIn, versionWork } from "../../../src/clusterversion/request.ts";
import { withdrawalOf } from "../../../src/clusterversion/withdrawal.ts";
import { validateConsent } from "../../../src/controllers/curator/consent.ts";
import { worksFor } from "../../../src/controllers/curator/hop-works.ts";
import { refuseRetry } from "../../../src/controllers/curator/retry.ts";
import { planHostedUpgrade } from "../../../src/controllers/curator/steps/hosted-upgrade-rules.ts";
import { feedbackOf } from "../../../src/controllers/work/feedback.ts";

const requested = (upgrade) => upgradeRequestOf({ spec: { upgrade } });

function answered(work, feedback = {}) {
  const values = Object.entries(feedback).map(([name, string]) => ({ name, fieldValue: { string } }));
  const manifests = [{ resourceMeta: { kind: "ClusterVersion" }, statusFeedback: { values } }];
  return { ...work, status: { conditions: [{ type: "Applied", status: "True" }], resourceStatus: { manifests } } };
}

test.each([
  ["host:5000/mirror/release:4.15.9-x86_64", undefined, "host:5000/mirror/release:4.16.9-x86_64"],
  ["host/release:4.15.9-multi", "public/release@sha256:b", "host/release:4.16.9-multi"],
  ["host/release:4.16.0-rc.1-multi-aarch64", undefined, "host/release:4.16.9-multi-aarch64"],
  ["host:5000/release@sha256:a", "public/release@sha256:b", "host:5000/release@sha256:b"],
  ["host/release:4.15.9-s390x@sha256:a", undefined, "host/release:4.16.9-s390x"],
  ["host:5000/release@sha256:a", undefined, undefined],
  ["host/release:latest", undefined, undefined],
])("4.16.9 after %s, offered as %s, is %s", (current, offered, expected) => {
  expect(releaseImageLike(current, "4.16.9", offered)).toBe(expected);
});

describe("a hosted cluster at 4.15.9", () => {
  const image = "mirror/release:4.15.9-x86_64";
  const hosted = ({ conditions, ...version } = {}) => ({
    metadata: { name: "c", generation: 2 },
    spec: { release: { image } },
    status: {
      conditions,
      version: { desired: { image }, history: [{ state: "Completed", version: "4.15.9", image }], ...version },
    },
  });
  const pool = (version) => ({ metadata: { name: "p" }, spec: { release: { image } }, status: { version } });
  const offering = { availableUpdates: [{ version: "4.15.10", image: "public@sha256:1" }] };
  const gated = { conditions: [{ type: "ClusterVersionUpgradeable", status: "False" }] };
  const paused = { conditions: [{ type: "ReconciliationActive", status: "False" }] };
  const updating = {
    history: [
      { state: "Partial", version: "4.15.20" },
      { state: "Completed", version: "4.15.9" },
    ],
  };
  test.each([
    ["4.15.10", paused, "4.15.9", "paused the HostedCluster is paused"],
    ["4.15.11", { ...paused, ...offering }, "4.15.9", "notOffered"],
    ["4.15.10", updating, "4.15.9", "refused the cluster is updating to 4.15.20, and cannot go back to 4.15.10"],
    ["4.15.21", updating, "4.15.9", "ready mirror/release:4.15.21-x86_64"],
    ["4.15.10", offering, "4.15.9", "ready mirror/release:4.15.10-x86_64"],
    ["4.15.11", offering, "4.15.9", "notOffered"],
    ["4.16.9", {}, "4.15.9", "ready mirror/release:4.16.9-x86_64"],
    ["4.18.999", {}, "4.15.9", "more than one minor version"],
    ["4.15.8", {}, "4.15.1", "cannot go back"],
    ["4.16.9", gated, "4.15.9", "refuses minor updates"],
    ["4.15.10", gated, "4.15.9", "ready"],
    ["4.16.9", {}, "4.12.3", "more than 3 minor versions behind"],
    ["4.15.10", {}, "4.15.11", "the NodePool p is at 4.15.11"],
  ])("asked for %s with %j and a pool at %s: %s", (desiredUpdate, status, at, expected) => {
    const plan = planHostedUpgrade({ metadata: {} }, requested({ desiredUpdate }), hosted(status), [pool(at)]);
    expect(Object.values(plan).join(" ")).toContain(expected);
  });

  test("gets its release back only if HyperShift has refused the one that was asked for", () => {
    const asking = (reason, observedGeneration) => ({
      ...hosted({ conditions: [{ type: "Progressing", status: "False", reason, message: "no", observedGeneration }] }),
      spec: { release: { image: "new" } },
    });
    expect(hostedBlock(asking("Blocked", 2))).toBe("Blocked - no");
    expect(imageToRestore(asking("Blocked", 2), "new")).toBe(image);
    expect(imageToRestore(asking("Blocked", 2), "ours")).toBeUndefined();
    expect(imageToRestore(asking("Blocked", 1), "new")).toBeUndefined();
    expect(imageToRestore(asking("AsExpected", 2), "new")).toBeUndefined();
  });
});

describe("the second of two hops, from 4.19.11", () => {
  const step = "final-upgrade-cluster";
  const curator = { metadata: { name: "c" }, status: { conditions: [{ type: step, status: "False" }] } };
  const upgrade = requested({ intermediateUpdate: "4.19.11", desiredUpdate: "4.20.3" });
  const run = { id: "r", steps: [{ name: step, action: step }], upgrade };
  const probe = answered({ metadata: {} }, { version: "4.19.11", completedVersion: "4.19.11" });
  const acknowledging = (open, earlier) =>
    worksFor(
      curator,
      run,
      (name) => ({ "c-curator-r-final": probe, "c-curator-r-final-ack": earlier })[name],
      open,
    ).find(({ metadata }) => metadata.name.endsWith("-ack"));
  const keysIn = (work) => Object.keys(work?.spec.workload.manifests[1].data ?? {});

  test.each([
    [["ack-4.18-old", "ack-4.19-widgets"], ["ack-4.19-widgets"]],
    [[], []],
    [undefined, ["ack-4.19-admissionregistration-v1beta1-api-removals-in-4.20"]],
  ])("with the open gates %j acknowledges %j", (open, keys) => expect(keysIn(acknowledging(open))).toEqual(keys));

  test("takes the offered release from the hub's mirror", () => {
    const offeredImage = "quay.io/openshift-release-dev/ocp-release@sha256:1";
    const offering = answered({ metadata: {} }, { version: "4.19.11", completedVersion: "4.19.11", offeredImage });
    const works = worksFor(
      curator,
      run,
      (name) => (name === "c-curator-r-final" ? offering : undefined),
      [],
      "mirror.example/ocp",
    );
    expect(requestIn(works.at(-1))).toMatchObject({ version: "4.20.3", image: "mirror.example/ocp@sha256:1" });
  });

  test("keeps a key once its gate is no longer open", () => {
    expect(keysIn(acknowledging([], acknowledging(["ack-4.19-widgets"])))).toEqual(["ack-4.19-widgets"]);
  });
});

describe("a request whose run has ended", () => {
  const work = versionWork("c", { version: "4.10.8", image: "i", channel: "stable-4.10" });
  const refused = { version: "4.9.21", desiredVersion: "4.10.8" };

  test("is left if the cluster has accepted it, or never saw it", () => {
    expect(withdrawalOf(answered(work, { ...refused, version: "4.10.8" }))).toBeUndefined();
    expect(withdrawalOf(work)).toBeUndefined();
  });

  test("is otherwise removed by the manager that made it, and nothing more follows", () => {
    const removal = withdrawalOf(answered(work, refused));
    expect([requestIn(removal), removal.spec.manifestConfigs]).toEqual([
      { channel: "stable-4.10" },
      work.spec.manifestConfigs,
    ]);
    expect(withdrawalOf(answered(removal, { version: "4.9.21" }))).toBeUndefined();
    expect(withdrawalOf(answered(removal, { version: "4.9.21", desiredVersion: "4.9.24" }))).toBeUndefined();
  });

  test("is seen to have left an empty field behind, which the cluster would call invalid", () => {
    const managedFields = [{ manager: "oc", fieldsV1: { "f:spec": { "f:desiredUpdate": {} } } }];
    const object = { apiVersion: "config.openshift.io/v1", kind: "ClusterVersion", metadata: { managedFields } };
    const { values } = feedbackOf(object, work.spec.manifestConfigs[0].feedbackRules);
    expect(values).toMatchObject([{ name: "updateManager", fieldValue: { string: "oc" } }]);
    const removal = withdrawalOf(answered(work, refused));
    expect(requestIn(withdrawalOf(answered(removal, { version: "4.9.21", updateManager: "oc" }))).version).toBe(
      "4.9.21",
    );
  });

  test("gives way to the cluster's own version, with no image, where other managers' fields remain", () => {
    const removal = withdrawalOf(answered(work, refused));
    const replacement = withdrawalOf(answered(removal, { version: "4.9.21", desiredForce: "false" }));
    expect(requestIn(replacement)).toEqual({ version: "4.9.21", image: "", force: false });
    expect(withdrawalOf(answered(replacement, { version: "4.9.21", desiredVersion: "4.9.21" }))).toBeUndefined();
  });
});

test("an image without its version is refused", () => {
  const annotations = { "fleetsync.io/release-images": "mirror/release@sha256:1" };
  expect(validateConsent({ metadata: { annotations } })).toContain("VERSION=IMAGE");
});

test("a retried destroy spares a cluster that was created after it", () => {
  const refusal = (creationTimestamp) =>
    refuseRetry({ since: "2026-01-02T00:00:00Z" }, [{ action: "destroy-cluster" }], {
      deployment: { metadata: { creationTimestamp } },
    });
  expect(refusal("2026-01-01T00:00:00Z")).toBeUndefined();
  expect(refusal("2026-01-03T00:00:00Z")).toContain("newer than the destroy");
});
