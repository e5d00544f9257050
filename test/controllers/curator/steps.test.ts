import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ansibleOutcome } from "../../../src/api/ansible-job.ts";
import { upgradeRequestOf } from "../../../src/api/curator/run.ts";
import { hostedClusters } from "../../../src/api/provisioning/hypershift.ts";
import { versionWork } from "../../../src/clusterversion/request.ts";
import { hopOf, planHop, probeName } from "../../../src/controllers/curator/hops.ts";
import { checkRemoval } from "../../../src/controllers/curator/steps/destroy.ts";
import { readInstallConfig, withoutCredentials } from "../../../src/controllers/curator/steps/hook-variables.ts";
import { checkHostedUpgrade } from "../../../src/controllers/curator/steps/hosted-upgrade-rules.ts";
import {
  checkHiveInstall,
  checkHostedInstall,
  checkImport,
  unpauseHosted,
} from "../../../src/controllers/curator/steps/install.ts";
import { secretsFrom } from "../../../src/controllers/curator/steps/providers.ts";
import { checkScale, machinePoolSize, nodePoolSize } from "../../../src/controllers/curator/steps/scale.ts";
import { checkHop, checkHopRequested } from "../../../src/controllers/curator/steps/upgrade.ts";
import { timeoutsOf } from "../../../src/controllers/curator/timeouts.ts";

const timeouts = timeoutsOf({ metadata: {} }, "install");
const conditions = (statuses, reason) => Object.entries(statuses).map(([type, status]) => ({ type, status, reason }));
const object = (status, spec) => ({ metadata: { name: "c" }, spec, status });
const requested = (upgrade) => upgradeRequestOf({ spec: { upgrade } });
/** A wait is identified by its timeout in minutes. */
const summary = ({ state, timeout }) => (timeout ? timeout.milliseconds / 60_000 : state);

const stopped = conditions({ ProvisionStopped: "True" }, "InstallAttemptsLimitReached");
test.each([
  [{}, 5],
  [{ conditions: conditions({ RequirementsMet: "False" }) }, 5],
  [{ conditions: stopped }, "failed"],
  [{ provisionRef: { name: "p" } }, 120],
  [{ installRestarts: 1, conditions: conditions({ ProvisionFailed: "True" }) }, 120],
  [{ installRestarts: 1, conditions: stopped }, "failed"],
  [{ webConsoleURL: "https://c" }, "done"],
])("a Hive install with %j: %s", (status, expected) => {
  expect(summary(checkHiveInstall(object(status), timeouts))).toBe(expected);
});

const ready = {
  Available: "True",
  Degraded: "False",
  ClusterVersionAvailable: "True",
  ClusterVersionProgressing: "False",
};
test.each([
  [{}, 5],
  [{ Available: "True" }, 120],
  [{ ...ready, Degraded: "True" }, 120],
  [ready, "done"],
])("a hosted install with %j: %s", (statuses, expected) => {
  expect(summary(checkHostedInstall(object({ conditions: conditions(statuses) }), timeouts))).toBe(expected);
});

test.each([
  [undefined, []],
  ["2030-01-01T00:00:00Z", []],
  ["true", [{ pausedUntil: null }]],
])("unpausing a HostedCluster that is paused until %s sends %j", async (pausedUntil, expected) => {
  const sent = [];
  const step = { client: { patch: (_kind, _target, { spec }) => sent.push(spec) }, log() {} };
  await unpauseHosted(step, hostedClusters, object({}, { pausedUntil }));
  expect(sent).toEqual(expected);
});

test.each([
  [
    "that still looks ready",
    { metadata: { deletionTimestamp: "now" }, status: { conditions: conditions(ready) } },
    120,
  ],
  ["that is gone", undefined, "done"],
])("the removal of a cluster %s", (_what, cluster, expected) => {
  expect(summary(checkRemoval(cluster, { type: "t", job: "j" }, timeouts))).toBe(expected);
});

test.each([
  ["successful", "succeeded"],
  ["running", "running"],
  ["error", "failed"],
  ["failed", "failed"],
  ["canceled", "failed"],
])("a hook whose result is %s has %s", (status, expected) => {
  expect(ansibleOutcome(object({ ansibleJobResult: { status } })).state).toBe(expected);
});

test.each([undefined, { status: "running" }])("a hook that has finished with the result %j has failed", (result) => {
  expect(ansibleOutcome(object({ isFinished: true, ansibleJobResult: result }))).toMatchObject({
    state: "failed",
    message: expect.stringContaining("ended without a result"),
  });
});

test.each([
  [{ ManagedClusterConditionAvailable: "False" }, 5],
  [{ ManagedClusterConditionAvailable: "True" }, "done"],
  [{ HubAcceptedManagedCluster: "False" }, "failed"],
])("an import with %j: %s", (statuses, expected) => {
  const managed = object({ conditions: conditions(statuses, "HubClusterAdminDenied") });
  expect(summary(checkImport(managed, "c", timeouts))).toBe(expected);
});

test.each([
  [{ state: "Completed", version: "4.19.1" }, "4.19.10", 120],
  [{ state: "Completed", version: "4.19.100" }, "4.19.10", 120],
  [{ state: "Partial", version: "4.19.10" }, "4.19.10", 120],
  [{ state: "Completed", version: "4.19.10" }, "4.19.1", 120],
  [{ state: "Completed", version: "4.19.10" }, "4.19.10", "done"],
])("a ready hosted cluster at %j with a pool at %s, going to 4.19.10: %s", (latest, version, expected) => {
  const hosted = object({ conditions: conditions(ready), version: { history: [latest] } });
  expect(
    summary(checkHostedUpgrade(requested({ desiredUpdate: "4.19.10" }), hosted, [object({ version })], timeouts)),
  ).toBe(expected);
});

test.each([
  [machinePoolSize(object({ replicas: 3, machineSets: [{ readyReplicas: 2 }] }, { replicas: 3 })), 5],
  [machinePoolSize(object({ replicas: 4, machineSets: [{ readyReplicas: 3 }] }, { replicas: 3 })), 5],
  [machinePoolSize(object({ replicas: 4 }, { autoscaling: { minReplicas: 2, maxReplicas: 6 } })), "done"],
  [nodePoolSize(object({ replicas: 1 }, { autoScaling: { min: 2, max: 6 } })), 5],
  [nodePoolSize(object({}, { replicas: 0 })), "done"],
])("scaling %j: %s", (pool, expected) => expect(summary(checkScale([pool], timeouts.jobMonitor))).toBe(expected));

describe("a hop from 4.16.5", () => {
  const reportedVersion = {
    latest: { version: "4.16.5" },
    completedVersion: "4.16.5",
    channel: "stable-4.16",
    conditions: { Upgradeable: {} },
  };
  const straying = { "cluster.open-cluster-management.io/upgrade-allow-not-recommended-versions": "true" };
  const next = { desiredUpdate: "4.16.6" };
  const naming = (image) => ({ "fleetsync.io/release-images": `4.16.60=other@sha256:0, 4.16.6=${image}` });
  const forcing = (version) => ({ "fleetsync.io/force-versions": version });
  const minor = { desiredUpdate: "4.17.1" };
  const gated = { offeredImage: "i", conditions: { Upgradeable: { status: "False" } } };
  test.each([
    [next, { offeredImage: "i" }, {}, { version: "4.16.6", image: "i" }],
    [next, {}, {}, "refused"],
    [next, { conditionalImage: "i" }, {}, "refused"],
    [next, { conditionalImage: "i" }, straying, { version: "4.16.6", image: "i" }],
    [next, {}, straying, "refused"],
    [next, {}, forcing("4.16.6"), "refused"],
    [next, {}, naming("m@sha256:1"), { version: "4.16.6", image: "m@sha256:1" }],
    [next, {}, naming("m:4.16.6"), "refused"],
    [next, {}, { ...naming("m:4.16.6"), ...forcing("4.16.6") }, { version: "4.16.6", image: "m:4.16.6", force: true }],
    [next, { offeredImage: "i" }, forcing("4.16.5"), { version: "4.16.6", image: "i" }],
    [
      next,
      { offeredImage: "i", desiredArchitecture: "Multi" },
      {},
      { version: "4.16.6", image: "i", architecture: "" },
    ],
    [next, gated, {}, { version: "4.16.6", image: "i" }],
    [minor, gated, straying, "held"],
    [minor, gated, forcing("4.17.1"), { version: "4.17.1", image: "i", force: true }],
    [{ desiredUpdate: "4.16.4" }, {}, straying, "refused"],
    [{ desiredUpdate: "4.16.5" }, {}, {}, {}],
    [{ channel: "fast-4.16" }, {}, straying, { channel: "fast-4.16" }],
    [{ channel: "fast-9.9" }, { isInChannel: false }, {}, "refused"],
    [{ ...next, channel: "fast-4.16" }, {}, {}, "channel"],
  ])("to %j with %j and %j", (upgrade, more, annotations, expected) => {
    const plan = planHop({ metadata: { annotations } }, hopOf("only", "c", "r", requested(upgrade)), {
      ...reportedVersion,
      ...more,
    });
    expect(plan.stage === "version" ? plan.request : plan.stage).toEqual(expected);
  });

  test("waits for a fleet upgrade that has the cluster", () => {
    const values = [{ name: "version", fieldValue: { string: "4.16.5" } }];
    const manifests = [{ resourceMeta: { kind: "ClusterVersion" }, statusFeedback: { values } }];
    const probe = object({ conditions: conditions({ Applied: "True" }), resourceStatus: { manifests } });
    const version = { metadata: { annotations: { "fleetsync.io/owner": "ManagedClustersUpgrade:ops/all" } } };
    const curator = { kind: "ClusterCurator", metadata: { name: "c", namespace: "c" } };
    expect(
      checkHopRequested(curator, hopOf("only", "c", "r", requested(next)), { probe, version }, timeouts),
    ).toMatchObject({
      state: "waiting",
      why: "the cluster is being upgraded by ManagedClustersUpgrade ops/all",
    });
  });

  test.each([
    ["4.16.60", "Completed", 120],
    ["4.16.6", "Partial", 120],
    ["4.16.6", "Completed", "done"],
  ])("to 4.16.6, with %s %s: %s", (version, state, expected) => {
    const hop = hopOf("only", "c", "r", requested(next));
    const reported = { version, state, completedVersion: version, desiredVersion: "4.16.6" };
    const values = Object.entries(reported).map(([name, string]) => ({ name, fieldValue: { string } }));
    const manifests = [{ resourceMeta: { kind: "ClusterVersion" }, statusFeedback: { values } }];
    const work = {
      ...versionWork("c", hop.wanted),
      metadata: { annotations: { "fleetsync.io/curation-hop": `${probeName(hop)}/version` } },
      status: { conditions: conditions({ Applied: "True" }), resourceStatus: { manifests } },
    };
    expect(summary(checkHop(hop, work, timeouts))).toBe(expected);
  });

  test("that is one of two waits for an offer, in the stable channel unless another is named", () => {
    const plan = (upgrade) => planHop({ metadata: {} }, hopOf("final", "c", "r", requested(upgrade)), reportedVersion);
    expect(plan(minor)).toEqual({ stage: "channel", request: { channel: "stable-4.17" } });
    expect(plan({ ...next, channel: "stable-4.16" })).toEqual({
      stage: "channel",
      request: { channel: "stable-4.16" },
    });
  });
});

describe("a hook's variables", () => {
  test("hold no credential at any depth", () => {
    const key = fc.constantFrom(
      "username",
      "user",
      "password",
      "bmcPassword",
      "apiKey",
      "token",
      "clientSecret",
      "sshKey",
      "psk",
      "PROXY_PASS",
      "client-key",
      "auth",
    );
    const wrap = (inner, layer) => (layer ? { kept: 1, nested: inner } : [inner]);
    fc.assert(
      fc.property(key, fc.array(fc.boolean()), (name, layers) => {
        const value = layers.reduce(wrap, { [name]: "hush", region: "east", url: "https://me:hush@host/path" });
        const text = JSON.stringify(withoutCredentials(value));
        expect(text).not.toContain("hush");
        expect(text).toContain('"region":"east","url":"https://host/path"');
      }),
      { seed: 8 },
    );
  });

  test("hold no credential from the installer's environment", () => {
    const variables = [
      { name: "AWS_SECRET_ACCESS_KEY", value: "hush" },
      { name: "REGION", value: "east" },
    ];
    expect(withoutCredentials(variables)).toEqual([{ name: "AWS_SECRET_ACCESS_KEY" }, variables[1]]);
  });

  test("hold no signature of a link", () => {
    const link = (secret) => `https://host/os.img?sha256=abc&X-Amz-Signature=${secret}&access_token=${secret}`;
    expect(withoutCredentials({ clusterOSImage: link("hush") })).toEqual({ clusterOSImage: link("") });
  });

  test("keep references to Secrets", () => {
    expect(withoutCredentials({ pullSecretRef: { name: "p" } })).toEqual({ pullSecretRef: { name: "p" } });
  });

  test("come from an install-config in any encoding, and a broken one is not quoted", () => {
    const text = "\ufeffsshKey: k\r\nnetworking:\r\n  mtu: 1400\r\n";
    expect(readInstallConfig(Buffer.from(text, "utf16le"), "s")).toEqual({ networking: { mtu: "1400" } });
    expect(() => readInstallConfig(Buffer.from("a: b\nhush: c: d"), "s")).toThrow(
      /^install-config.yaml in the Secret s is not valid YAML, at line 2$/,
    );
  });
});

describe("a provider's Secret", () => {
  function outputs(provider, data) {
    const encoded = Object.fromEntries(Object.entries(data).map(([key, text]) => [key, btoa(text)]));
    const made = secretsFrom(provider, { metadata: { name: "p" }, data: encoded }, { name: "c", namespace: "c" });
    const decoded = (each) => Object.fromEntries(Object.entries(each.data).map(([key, text]) => [key, atob(text)]));
    return Object.fromEntries(made.map((each) => [each.metadata.name, decoded(each)]));
  }
  test.each([
    [
      "gcp",
      { metadata: 'gcServiceAccountKey: {"a": "b"}\nsshPrivatekey: k' },
      { "c-creds": { "osServiceAccount.json": '{"a":"b"}' }, "c-ssh-private-key": { "ssh-privatekey": "k" } },
    ],
    [
      "azure",
      { metadata: "clientId: a\nclientSecret: b\ntenantId: c" },
      {
        "c-creds": {
          "osServicePrincipal.json": '{"clientId":"a","clientSecret":"b","tenantId":"c","subscriptionId":""}',
        },
      },
    ],
    [
      "vmware",
      { username: "u", password: "p", cacertificate: "ca" },
      { "c-creds": { username: "u", password: "p" }, "c-vsphere-certs": { ".cacert": "ca" } },
    ],
    [
      "ansible",
      { metadata: "ansibleHost: h\nansibleToken: t\npullSecret: x" },
      { toweraccess: { host: "h", token: "t" } },
    ],
  ])("for %s", (provider, data, expected) => expect(outputs(provider, data)).toEqual(expected));

  test("of another provider is refused", () => {
    expect(() => outputs("aws", { metadata: "clientId: a" })).toThrow("lacks awsAccessKeyID, awsSecretAccessKeyID");
  });
});
