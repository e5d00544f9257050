import { readdirSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { expect, test } from "vitest";
import { offersFrom, releaseOf } from "../../../src/sandbox/openshift/releases.ts";
import { nextVersionStatus } from "../../../src/sandbox/openshift/version-steps.ts";
import { fateAnnotation } from "../../../src/sandbox/outcome.ts";
import { fixturePath } from "../../../src/sandbox/repository.ts";

/** Steps until nothing changes. The clock moves on, which alone must be no change. */
function settle(desiredUpdate, { outcome, status, channel = "stable-4.10", gates = [] } = {}) {
  const object = { metadata: { annotations: { [fateAnnotation]: outcome } }, spec: { channel, desiredUpdate }, status };
  for (let step = 0; step < 10; step++) {
    const next = nextVersionStatus(object, "4.9.22", `time ${step}`, () => gates);
    if (isDeepStrictEqual(next, object.status)) {
      const conditions = next.conditions.map(({ type, status, reason = "", message = "" }) => [
        type,
        `${status} ${reason} ${message}`,
      ]);
      return {
        status: next,
        history: next.history.map(({ version, state }) => `${version} ${state}`),
        ...Object.fromEntries(conditions),
      };
    }
    object.status = next;
  }
  throw new Error("it never came to rest");
}

const unchanged = ["4.9.22 Completed"];
const tagged = (version, force) => ({ version, image: `registry.example/release:${version}-multi`, force });

test.each([
  [
    undefined,
    undefined,
    unchanged,
    { Available: "Done applying 4.9.22", Progressing: "False  Cluster version is 4.9.22" },
  ],
  [
    { version: "4.10.8" },
    undefined,
    ["4.10.8 Completed", ...unchanged],
    { Available: "Done applying 4.10.8", ReleaseAccepted: "True PayloadLoaded" },
  ],
  [
    { version: "4.10.3" },
    undefined,
    unchanged,
    { Invalid: "must be an available update", Progressing: "Stopped at 4.9.22" },
  ],
  [{ version: "4.10.8" }, "refused", unchanged, { ReleaseAccepted: "False RetrievePayload", Failing: "False" }],
  [
    { ...tagged("4.10.8"), version: "4.10.20" },
    undefined,
    unchanged,
    { ReleaseAccepted: "False VerifyPayloadVersion" },
  ],
  [tagged("4.9.21"), undefined, unchanged, { ReleaseAccepted: "False PreconditionChecks" }],
  [tagged("4.11.5"), undefined, unchanged, { ReleaseAccepted: "False PreconditionChecks" }],
  [tagged("4.10.8"), undefined, unchanged, { ReleaseAccepted: "named by a tag cannot be verified" }],
  [tagged("4.11.5", true), undefined, ["4.11.5 Completed", ...unchanged], {}],
  [{ version: "4.9.24" }, "not-upgradeable", ["4.9.24 Completed", ...unchanged], { Upgradeable: "False" }],
  [
    { version: "4.10.8" },
    "slow",
    ["4.10.8 Partial", ...unchanged],
    {
      Available: "Done applying 4.9.22",
      Failing: "Unknown SlowClusterOperator",
      Progressing: "(50% complete), waiting on",
    },
  ],
  [
    { version: "4.10.8" },
    "failing",
    ["4.10.8 Partial", ...unchanged],
    { Failing: "True", Progressing: "True ClusterOperatorNotAvailable Unable to apply 4.10.8" },
  ],
  [undefined, "degraded", unchanged, { Failing: "True", Progressing: "False  Error while reconciling 4.9.22" }],
])("asked for %j, a cluster that is %s comes to %j", (update, outcome, history, conditions) => {
  const said = Object.entries(conditions).map(([type, words]) => [type, expect.stringContaining(words)]);
  expect(settle(update, { outcome })).toMatchObject({ history, ...Object.fromEntries(said) });
});

test("an open gate holds a minor update until it is acknowledged, and no patch", () => {
  const gates = ["ack-4.9-widgets"];
  const held = settle({ version: "4.10.8" }, { gates });
  expect(held).toMatchObject({ history: unchanged, Upgradeable: expect.stringContaining("ack-4.9-widgets") });
  expect(settle({ version: "4.10.8" }, { status: held.status }).history[0]).toBe("4.10.8 Completed");
  expect(settle({ version: "4.9.24" }, { gates }).history[0]).toBe("4.9.24 Completed");
});

test.each([{ version: "4.9.22", architecture: "Multi" }, tagged("4.9.24", true)])(
  "after %j a cluster is multi-architecture for good",
  (update) => {
    const { status } = settle(update);
    expect(status.desired.architecture).toBe("Multi");
    const single = { version: "4.10.8", image: releaseOf("4.10.8").image };
    expect(settle(single, { status }).ReleaseAccepted).toContain("cannot go back to one architecture");
    expect(settle({ version: "4.10.8" }, { status }).status.desired).toMatchObject({
      version: "4.10.8",
      architecture: "Multi",
    });
  },
);

test("a request for an earlier version of the history, without an image, starts nothing", () => {
  const { status, history } = settle({ version: "4.9.24" });
  expect(settle({ version: "4.9.22" }, { status })).toMatchObject({
    history,
    ReleaseAccepted: expect.stringMatching(/^True/),
  });
});

test("Invalid clears once the version is offered", () => {
  const { status, Invalid } = settle({ version: "4.10.8" }, { channel: "stable-4.9" });
  expect(Invalid).toContain("True");
  expect(settle({ version: "4.10.8" }, { status })).not.toHaveProperty("Invalid");
});

test("a retargeted update stays Partial, with a completion time", () => {
  const { status } = settle({ version: "4.10.8" }, { outcome: "failing" });
  const after = settle({ version: "4.10.20" }, { status });
  expect(after.history).toEqual(["4.10.20 Completed", "4.10.8 Partial", ...unchanged]);
  expect([status.history[0].completionTime, after.status.history[1].completionTime]).toEqual([
    null,
    expect.any(String),
  ]);
});

test("a cluster of any sample image set is offered an update", () => {
  const files = readdirSync(fixturePath("image-sets"), { recursive: true });
  const versions = files.flatMap((file) => /\d+\.\d+\.\d+/.exec(file)?.[0] ?? []);
  expect(versions).toContain("4.19.11");
  expect(versions.filter((version) => offersFrom(version, "stable-4.20").available.length === 0)).toEqual([]);
});
