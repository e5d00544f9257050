import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadManifests } from "../../src/manifest/load.ts";
import { useOwnWorld } from "../support/own-plane.ts";
import { sharedData } from "../support/shared-data.ts";

const world = useOwnWorld(undefined, { watchNamespace: ["hive-clusterimagesets"] });

test("release-2.5's subscribe folder, with only its URL changed, brings 211 sets", async () => {
  const repository = await world.repository({}, { from: sharedData("imagesets/release-2.5"), branch: "release-2.5" });
  const folder = join(world.folder, "subscribe");
  cpSync(join(repository.path, "subscribe"), folder, { recursive: true });
  const channel = join(folder, "channel.yaml");
  writeFileSync(channel, readFileSync(channel, "utf8").replace(/https:\S+/, repository.url));
  expect(readFileSync(channel, "utf8")).not.toContain("github.com");

  await world.kubectl("apply", "-k", folder);
  await world.kubectl(
    "wait",
    "-n",
    "hive-clusterimagesets",
    "appsub",
    "--all",
    "--for=condition=Ready",
    "--timeout=90s",
  );
  expect(await world.list("hive.openshift.io/v1 ClusterImageSet")).toHaveLength(211);
});

test("our CRDs accept every Channel and Subscription of OCM's examples", async () => {
  // They name public hosts, so they are only tried, and with no controller running.
  await world.stopHub();
  const root = sharedData("subscriptions");
  const objects = readdirSync(root, { recursive: true })
    .filter((file) => file.endsWith(".yaml"))
    .flatMap((file) => {
      const { manifests, errors } = loadManifests(readFileSync(join(root, file)), file);
      expect(errors).toEqual([]);
      return manifests.map(({ object }) => object);
    })
    .filter(({ kind }) => kind === "Channel" || kind === "Subscription");
  expect(objects.length).toBeGreaterThanOrEqual(10);

  const namespaces = new Set(objects.flatMap(({ metadata }) => metadata.namespace ?? []));
  await world.apply([...namespaces].map((name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } })));
  const answer = await world.apply(objects, "--dry-run=server", "--validate=strict");
  expect(answer.match(/created \(server dry run\)/g)).toHaveLength(objects.length);
});
