import { expect, test } from "vitest";
import { curatorAnnotations } from "../../../src/api/curator/keys.ts";
import { upgradeRequestOf } from "../../../src/api/curator/run.ts";
import { monitorHostedUpgrade, upgradeHosted } from "../../../src/controllers/curator/steps/hosted-upgrade.ts";
import { timeoutsOf } from "../../../src/controllers/curator/timeouts.ts";

const releaseOf = (tag, repository = "quay.io/openshift-release-dev/ocp-release") => ({
  image: `${repository}:${tag}`,
});

function hostedAt(version) {
  const release = releaseOf(`${version}-multi`);
  const conditions = ["Available", "ClusterVersionAvailable", "Degraded", "ClusterVersionProgressing"].map((type) => ({
    type,
    status: type.endsWith("Available") ? "True" : "False",
  }));
  return {
    metadata: { name: "c" },
    spec: { release },
    status: { conditions, version: { history: [{ state: "Completed", version, ...release }] } },
  };
}

/** One pass of a step towards 4.19.11. Returns its patches, by the object's name. */
async function patchesOf(action, hosted, pools = []) {
  const patches = {};
  const curator = { metadata: {}, spec: { upgrade: { desiredUpdate: "4.19.11" } } };
  await action({
    curator,
    target: { name: "c", namespace: "c" },
    upgrade: upgradeRequestOf(curator),
    timeouts: timeoutsOf(curator, "upgrade"),
    releaseMirror: "mirror.example/ocp",
    client: { patch: async (_resource, { name }, patch) => Object.assign(patches, { [name]: patch }) },
    watch: async () => ({ get: () => hosted, items: () => pools, assume() {} }),
    until: (_timedOut, check) => check(),
    log() {},
  });
  return patches;
}

test("a hosted control plane is given the mirror's image, which is also the one on record", async () => {
  const release = releaseOf("4.19.11-multi", "mirror.example/ocp");
  expect(await patchesOf(upgradeHosted, hostedAt("4.19.10"))).toEqual({
    c: { metadata: { annotations: { [curatorAnnotations.requestedRelease]: release.image } }, spec: { release } },
  });
});

test("a pool is given the mirror's image for its architecture, unless it is at the version already", async () => {
  const pool = (name, version) => ({
    metadata: { name },
    spec: { clusterName: "c", release: releaseOf(`${version}-aarch64`) },
    status: { version },
  });
  const pools = [pool("behind", "4.19.10"), pool("there", "4.19.11")];
  expect(await patchesOf(monitorHostedUpgrade, hostedAt("4.19.11"), pools)).toEqual({
    behind: { spec: { release: releaseOf("4.19.11-aarch64", "mirror.example/ocp") } },
  });
});
