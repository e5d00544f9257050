import { join } from "node:path";
import { expect, test } from "vitest";
import { refuse } from "../support/api-proxy.ts";
import { eventually } from "../support/eventually.ts";
import { configMapFiles } from "../support/manifests.ts";
import { useReplicas } from "./replicas.ts";
import { probe, startProcess } from "./support.ts";

const { world, ground, replica } = useReplicas();
const plain = { leaderElect: false, standsBack: true };
const says = (hub, text) =>
  eventually(async () => expect(await probe(hub.url, "/readyz")).toEqual({ status: 200, text }));
const standsBack = (hub, lease) => says(hub, expect.stringMatching(`^standing back: another hub, .* Lease ${lease}`));

test("a plain hub stands back for an elected one, whichever came first and wherever its Lease is", async () => {
  const [namespace, elsewhere] = [await ground(), await ground()];
  const second = await replica(namespace, { ...plain, leaseNamespace: elsewhere });
  await says(second, "ok");
  const elected = await replica(namespace);
  await standsBack(second, `${namespace}/fleetsync;`);
  second.api.reset();
  const app = await world.app(configMapFiles(1), { namespace });
  await app.ready();
  expect(second.api.writes().filter(({ path }) => !path.includes("/leases"))).toEqual([]);

  await elected.stop();
  await says(second, "ok");
  await app.push(configMapFiles(2));
  expect(await app.names()).toEqual(["c0", "c1"]);
});

test("of two plain hubs the later stands back, unless they share no work", async () => {
  const [namespace, other] = [await ground(), await ground()];
  const first = await replica(namespace, plain);
  await says(first, "ok");
  await standsBack(await replica(namespace, { ...plain, watchNamespace: [namespace, "more"] }), namespace);
  await standsBack(await replica(namespace, plain), namespace);
  await says(await replica(namespace, { ...plain, watchNamespace: [other] }), "ok");
  await says(await replica(namespace, { shard: "a" }), "ok");
  await says(first, "ok");
});

test("plain hubs for different namespaces both serve Subscriptions, and one runs the other controllers", async () => {
  const [namespace, other] = [await ground(), await ground()];
  const options = { ...plain, controllers: ["subscription", "resource-set"] };
  const first = await replica(namespace, options);
  await says(first, expect.stringMatching(/^ok(?!.*standing)/));
  const second = await replica(other, options);
  await says(second, expect.stringMatching(/^ok; standing back: .* starts resource-set when/));
  await (await world.app(configMapFiles(1), { namespace: other })).ready();

  await first.stop();
  await says(second, expect.stringMatching(/^ok(?!.*standing)/));
});

test("fleetsync run says why it stands back, and does not wait for a killed hub of its own host", async () => {
  const namespace = await ground();
  const run = () => {
    const name = join(world.folder, world.unique("hub"));
    // No test waits as long as this Lease lasts.
    const flags = `--controllers=subscription --watch-namespace=${namespace} --listen=127.0.0.1:0 --lease-duration=10m`;
    return startProcess(
      ["run", "--kubeconfig", world.kubeconfig, "--cache-dir", name, ...flags.split(" ")],
      `${name}.log`,
    );
  };
  const first = await run();
  await says(first, "ok");
  const second = await run();
  await eventually(() =>
    expect(second.log()).toMatch(new RegExp(`"warn".*standing back: another hub, \\S+_${first.pid}_`)),
  );
  await second.stop("TERM");
  await first.stop("KILL");
  const again = await run();
  await says(again, "ok");
  expect(await again.stop("TERM")).toBe(0);
});

test("a plain hub that may not use Leases works all the same", async () => {
  const namespace = await ground();
  const intercept = ({ path }, response) =>
    path.endsWith("/selfsubjectaccessreviews")
      ? response.end('{"status":{"allowed":false}}')
      : path.includes("/leases") && refuse(response, 403);
  await says(await replica(namespace, { ...plain, intercept }), "ok");
});
