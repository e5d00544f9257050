import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { configMaps } from "../../src/api/builtin.ts";
import { refuse } from "../support/api-proxy.ts";
import { eventually } from "../support/eventually.ts";
import { configMap, ocm, yaml } from "../support/manifests.ts";
import { connect } from "../support/plane.ts";
import { useReplicas } from "./replicas.ts";
import { deliverPush, probe, scrape, startProcess } from "./support.ts";

const { world, proxy, ground, replica } = useReplicas();
const file = (value) => ({ "app/a.yaml": yaml(configMap("a", { value })) });
const webhookOnly = { annotations: { [`${ocm}/webhook-enabled`]: "true", [`${ocm}/reconcile-rate`]: "off" } };
const leaseIn = (namespace, name = "fleetsync") => world.get("coordination.k8s.io/v1 Lease", name, namespace);
const says = (replica, text) =>
  eventually(async () => expect(await probe(replica.url, "/readyz")).toEqual({ status: 200, text }));
const standsBy = (replica) => says(replica, expect.stringMatching(/^standing by; \S+_\w+ leads$/));

test("a standby writes nothing, passes webhooks on, and takes over when the leader stops", async () => {
  const namespace = await ground();
  const leader = await replica(namespace);
  await says(leader, "ok");
  const standby = await replica(namespace);
  await standsBy(standby);
  const app = await world.app(file("1"), { namespace, channel: webhookOnly });
  await app.ready();
  expect(standby.api.writes()).toEqual([]);
  const leading = async ({ url }) => (await scrape(url))['fleetsync_leader{lease="fleetsync"}'];
  expect([await leading(leader), await leading(standby)]).toEqual([1, 0]);

  // The first attempt to pass it on fails.
  let refusals = 0;
  standby.api.intercept = ({ method }, response) => method === "PATCH" && refusals++ === 0 && refuse(response, 500);
  for (const value of ["2", "3"]) {
    const commit = await app.repository.commit(file(value));
    await deliverPush(standby.url, app.repository);
    await app.ready(commit);
  }

  await leader.stop();
  await says(standby, "ok");
  expect((await leaseIn(namespace)).spec.leaseTransitions).toBe(1);
  await app.push(file("4"));
  expect((await app.get("ConfigMap", "a")).data.value).toBe("4");
});

test("a frozen leader is replaced, writes nothing when it thaws, and leads again after its successor is killed", async () => {
  const namespace = await ground();
  const api = await proxy();
  const run = (kubeconfig) => {
    const name = join(world.folder, world.unique("replica"));
    const flags = `--controllers=subscription --watch-namespace=${namespace} --listen=127.0.0.1:0 --leader-elect --lease-namespace=${namespace} --lease-duration=4s`;
    return startProcess(["run", "--kubeconfig", kubeconfig, "--cache-dir", name, ...flags.split(" ")], `${name}.log`);
  };
  const first = await run(api.kubeconfig);
  const app = await world.app(file("1"), { namespace });
  await app.ready();
  const second = await run(world.kubeconfig);
  await standsBy(second);

  process.kill(first.pid, "SIGSTOP");
  await says(second, "ok");
  // To the frozen one, whose watches will deliver it, this looks like drift to repair.
  await app.push(file("2"));
  api.reset();
  process.kill(first.pid, "SIGCONT");
  await standsBy(first);
  expect(first.log()).toContain("no longer leading");
  expect(api.writes().filter(({ path }) => !path.includes("/leases"))).toEqual([]);

  await second.stop("KILL");
  await app.push(file("3"));
  expect((await app.get("ConfigMap", "a")).data.value).toBe("3");
  expect(await first.stop("TERM")).toBe(0);
  expect((await leaseIn(namespace)).spec.holderIdentity).toBe("");
});

test("the fence stops a write that was already waiting to be tried again, and no read", async () => {
  const namespace = await ground();
  const api = await proxy();
  let leads = true;
  const { client } = connect(api.kubeconfig).fencedBy(() => leads);
  onTestFinished(() => client.connection.close());
  api.intercept = ({ method }, response) => {
    leads = false;
    return method === "POST" && refuse(response, 429, "slow down", { "Retry-After": "0" });
  };
  await expect(client.create(configMaps, configMap("late", {}, { namespace }))).rejects.toThrow("no longer leads");
  expect(api.writes()).toHaveLength(1);
  expect(await client.get(configMaps, { namespace, name: "late" })).toBeUndefined();
});

test("a replica that cannot use its Lease, list its kinds or reach the server is not ready, and says why", async () => {
  const namespace = await ground();
  const unready = async ({ url }, text) => {
    await eventually(async () =>
      expect(await probe(url, "/readyz")).toEqual({ status: 503, text: expect.stringContaining(text) }),
    );
    expect((await probe(url, "/healthz")).status).toBe(200);
  };
  await unready(await replica(namespace, { leaseNamespace: `${namespace}-absent` }), '-absent" not found');

  const leader = await replica(namespace);
  await says(leader, "ok");
  const hub = await replica(namespace);
  hub.api.intercept = ({ path }, response) => path.endsWith("/subscriptions") && refuse(response, 403, "no listing");
  await leader.stop();
  await unready(hub, "starting subscription: no listing");
  hub.api.intercept = undefined;
  await says(hub, "ok");
  hub.api.stop();
  await unready(hub, "cannot reach the API server");
});
