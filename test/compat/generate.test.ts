import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { checkTemplate } from "../../src/controllers/topology/template/index.ts";
import { fleetsync } from "../support/cli.ts";
import { sharedData } from "../support/shared-data.ts";

const generate = (file, env, ...args) =>
  fleetsync(["generate", "yaml", "--config", "/dev/null", "--from", sharedData(`capi/${file}`), ...args], { env });
const objectsIn = (text) => parseAllDocuments(text).map((document) => document.toJS());

const aws = "aws/v1.5.0/cluster-template-simple-clusterclass.yaml";
const basics = {
  CLUSTER_NAME: "capa",
  CNI_RESOURCES: "cni",
  CONTROL_PLANE_MACHINE_COUNT: "1",
  KUBERNETES_VERSION: "1.22.10",
  WORKER_MACHINE_COUNT: "1",
};
const forAws = {
  AWS_CONTROL_PLANE_MACHINE_TYPE: "t3.large",
  AWS_NODE_MACHINE_TYPE: "t3.large",
  AWS_REGION: "us-east-1",
  AWS_SSH_KEY_NAME: "default",
};

test("the AWS template names its nine variables, and the four that are missing", async () => {
  const names = Object.keys({ ...forAws, ...basics });
  expect((await generate(aws, {}, "--list-variables")).stdout).toBe(
    `Variables:\n${names.map((name) => `  - ${name}\n`).join("")}`,
  );
  const unset = Object.fromEntries(Object.keys(forAws).map((name) => [name, undefined]));
  expect((await generate(aws, { ...basics, ...unset })).stderr).toContain(
    `a value for ${Object.keys(forAws).join(", ")};`,
  );
});

test.each([aws, "aws/head/cluster-template-simple-clusterclass.yaml"])(
  "%s is filled in and otherwise kept",
  async (file) => {
    const env = { ...basics, ...forAws };
    const { status, stdout } = await generate(file, env);
    const plain = readFileSync(sharedData(`capi/${file}`), "utf8").replace(/\$\{(\w+)\}/g, (_, name) => env[name]);
    expect(status).toBe(0);
    expect(objectsIn(stdout)).toEqual(objectsIn(plain).filter(Boolean));
    expect(stdout).toContain("{{ ds.meta_data.local_hostname }}");
  },
);

test.each(["v1beta1", "v1beta2"])("the Docker template of %s takes its defaults", async (version) => {
  const { stdout } = await generate(`docker/${version}/cluster-template-development.yaml`, {
    ...basics,
    NAMESPACE: "a",
  });
  expect(objectsIn(stdout)[0].spec.clusterNetwork).toEqual({
    services: { cidrBlocks: ["10.128.0.0/12"] },
    pods: { cidrBlocks: ["192.168.0.0/16"] },
    serviceDomain: "cluster.local",
  });
});

test.each(["v1beta1", "v1beta2"])(
  "the Go templates of the Docker class of %s come through and parse",
  async (version) => {
    const { stdout } = await generate(`docker/${version}/clusterclass-quick-start.yaml`, {});
    const { patches } = objectsIn(stdout).find(({ kind }) => kind === "ClusterClass").spec;
    const templates = patches
      .flatMap(({ enabledIf, definitions }) => [
        enabledIf,
        ...definitions.flatMap(({ jsonPatches }) => jsonPatches.map(({ valueFrom }) => valueFrom?.template)),
      ])
      .filter(Boolean);
    expect(templates.length).toBeGreaterThan(5);
    for (const template of templates) checkTemplate(template);
  },
);
