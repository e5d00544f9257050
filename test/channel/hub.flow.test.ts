import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { eventually } from "../support/eventually.ts";
import { channel, configMap, ocm, subscription, yaml } from "../support/manifests.ts";
import { useOwnWorld } from "../support/own-plane.ts";
import { condaProgram } from "../support/programs.ts";
import { startRegistry, writeFiles } from "../support/registry.ts";
import { App } from "../support/world.ts";
import { rsaKeys, startGitHub } from "./support/github.ts";
import { recordRequestsTo } from "./support/recorder.ts";
import { startS3 } from "./support/s3.ts";
import { sshSigner } from "./support/signers.ts";

// Registries, buckets and signed commits through a running hub, and through the commands that read as it does.

const world = useOwnWorld();
const plainHttp = { "fleetsync.io/plain-http": "true" };
const secret = (name, stringData) => ({ apiVersion: "v1", kind: "Secret", metadata: { name }, stringData });
const files = (folder, ...names) =>
  Object.fromEntries(names.map((name) => [`${folder}/${name}.yaml`, yaml(configMap(name))]));
let registry;
let s3;

beforeAll(async () => {
  [registry, s3] = await Promise.all([
    startRegistry(join(world.folder, "registry")),
    startS3(join(world.folder, "s3")),
  ]);
}, 600_000);
afterAll(() => Promise.all([registry?.stop(), s3?.stop()]));

async function appOf(...objects) {
  const app = new App(world, await world.namespace(), "app");
  await app.apply(...objects);
  return Object.assign(app, {
    run: (command, ...args) => world.fleetsync(command, "app", "-n", app.namespace, ...args),
  });
}

test("a chart follows its range, takes values, and is synced when its version is pushed again", async () => {
  const push = (version, note) =>
    registry.pushChart(
      writeFiles(world.folder, {
        "Chart.yaml": `apiVersion: v2\nname: web\nversion: ${version}\n`,
        "templates/a.yaml": yaml(configMap("web", { note: `${note} {{ .Values.colour }}` })),
      }),
    );
  const first = await push("1.0.0", "first");
  await push("2.0.0", "too new");
  const packageOverrides = [{ packageName: "web", packageOverrides: [{ path: "spec", value: { colour: "blue" } }] }];
  const app = await appOf(
    channel("source", `oci://${registry.host}/charts`, { type: "HelmRepo", annotations: plainHttp }),
    subscription("app", "source", { spec: { name: "web", packageFilter: { version: "1.x" }, packageOverrides } }),
  );
  await app.ready(`web:1.0.0@${first}`);
  const again = await push("1.0.0", "again");
  await app.refresh();
  await app.ready(`web:1.0.0@${again}`);
  await app.kubectl("patch", "appsub", "app", "--type=merge", "-p", '{"spec":{"packageFilter":{"version":"3.x"}}}');
  await app.notReady("RevisionNotFound");
  expect((await app.get("ConfigMap", "web")).data.note).toBe("again blue");
});

test("an artifact is planned, synced and rolled back", async () => {
  const push = async (tags, contents) => {
    const cwd = writeFiles(world.folder, contents);
    const args = ["push", "--plain-http", `${registry.host}/shop:${tags}`, "."];
    return /Digest: (\S+)/.exec(
      (await promisify(execFile)(await condaProgram("oras"), args, { cwd, env: { HOME: cwd } })).stdout,
    )[1];
  };
  const first = await push("latest", { ...files("app", "a"), ...files("other", "x") });
  const app = await appOf(
    channel("source", `oci://${registry.host}/shop`, { type: "OCI", annotations: plainHttp }),
    subscription("app", "source", { path: "app" }),
  );
  await app.ready(`latest@${first}`);
  await app.condition("Healthy", { status: "True" });
  const second = await push("v2.0.0", files("app", "a", "b"));
  const plan = await app.run("plan", "--ref", "v2.0.0");
  expect(plan.stdout, plan.stderr).toMatch(/-> v2.0.0@sha256:\w{12}\n.*ConfigMap.*\/b\b/s);
  expect(await app.names()).toEqual(["a"]);

  await app.annotate("fleetsync.io/oci-semver=2.x");
  await app.ready(`v2.0.0@${second}`);
  await push("latest", files("app", "c"));
  expect(await app.run("rollback")).toMatchObject({ status: 0 });
  await app.ready(first);
  expect(await app.names()).toEqual(["a"]);
});

test("a bucket hands an object from one folder to another, and prunes nothing while it cannot be listed", async () => {
  await s3.write("private", { ...files("one", "a", "b"), ...files("two", "c") });
  const recorder = await recordRequestsTo(s3.port);
  const app = await appOf(
    secret("login", s3.secret),
    channel("source", `${recorder.url}/private`, { type: "ObjectBucket", secretRef: { name: "login" } }),
    subscription("app", "source", { annotations: { [`${ocm}/bucket-path`]: "one" } }),
  );
  const other = await app.sibling("other", { annotations: { [`${ocm}/bucket-path`]: "two" } });
  await Promise.all([app.ready(), other.ready()]);
  const { uid } = (await app.get("ConfigMap", "b")).metadata;
  await s3.write("private", { "one/b.yaml": null, ...files("two", "b"), ...files("one", "d") });
  const plan = await app.run("plan");
  expect(plan.stdout, plan.stderr).toMatch(/ConfigMap.*\/d\b/);
  await app.refresh();
  await other.refresh();
  await eventually(async () => expect(await app.names()).toEqual(["a", "b", "c", "d"]));
  await Promise.all([app.ready(), other.ready()]);
  expect((await app.get("ConfigMap", "b")).metadata.uid).toBe(uid);

  recorder.intercept = (_request, response) => response.writeHead(500).end();
  await world.stopHub();
  await app.kubectl("delete", "configmap", "a");
  await world.startHub();
  await app.notReady("FetchFailed");
  await eventually(async () => expect(await app.names()).toEqual(["a", "b", "c", "d"]));
});

test("with a GitHub App and verify, an unsigned commit leaves the last good revision in force", async () => {
  const github = await startGitHub(world.git.root, rsaKeys());
  const signer = sshSigner(world.folder, "signer");
  const repository = await world.repository(files("app", "a"));
  const app = await appOf(
    secret("login", github.secret),
    secret("keys", { "signer.pub": signer.public }),
    channel("source", `${github.url}/team/${repository.name}`, { secretRef: { name: "login" } }),
    channel("mirror", repository.url),
    subscription("app", "source", { path: "app" }),
  );
  await app.ready();
  await app.kubectl("annotate", `channels.${ocm}/source`, "fleetsync.io/verify=keys");
  await app.notReady("VerificationFailed");
  const signed = signer.commit(repository, files("app", "b"));
  await app.refresh();
  await app.ready(signed);

  await repository.commit({ "app/a.yaml": null, ...files("app", "c") });
  await app.refresh();
  expect(await app.notReady("VerificationFailed")).toContain("is not signed");
  const [plan, doctor] = await Promise.all([app.run("plan"), world.fleetsync("doctor")]);
  for (const { stdout, stderr } of [plan, doctor]) expect(stdout + stderr).toContain("is not signed");
  await world.stopHub();
  await app.kubectl("delete", "configmap", "a");
  await world.startHub();
  await eventually(async () => expect(await app.names()).toEqual(["a", "b"]));

  await app.kubectl("patch", "appsub", "app", "--type=merge", "-p", '{"spec":{"secondaryChannel":"mirror"}}');
  expect(await app.notReady("InvalidSubscription")).toContain("fleetsync.io/verify");
  const shown = world.hubLog() + (await app.kubectl("get", "appsub,appsubstatus,events", "-o", "yaml"));
  for (const { token } of github.tokens) expect(shown).not.toContain(token);
});
