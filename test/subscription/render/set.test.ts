// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are references for fleetsync to fill in.
import { join } from "node:path";
import { expect, test } from "vitest";
import { render } from "../../../src/library/render.ts";
import { configMap, ocm, subscription, yaml } from "../../support/manifests.ts";
import { folderOf, link, manifest } from "./support.ts";

const set = (spec, metadata) => ({
  apiVersion: "fleetsync.io/v1",
  kind: "SubscriptionSet",
  metadata: { name: "all", namespace: "team", ...metadata },
  spec: { channel: "source", paths: ["apps/*"], template: { spec: { placement: { local: true } } }, ...spec },
});

async function objectsFor(files, stated, options) {
  const { path, parent } = folderOf({ ...files, "../stated.yaml": yaml(stated) });
  const { manifests } = await render(path, { subscription: [join(parent, "stated.yaml")], ...options });
  return manifests.map(({ object }) => object);
}

const tree = {
  "apps/shop/c.yaml": manifest("c"),
  "apps/shop/deep/app.yaml": "{}",
  "apps/old/c.yaml": manifest("c"),
  "apps/single.yaml": "{}",
  "apps/README.md": "",
  "apps/.hidden/c.yaml": "",
  "apps/linked": link("../teams/red/cart"),
  "teams/red/cart/app.yaml": "{}",
  "teams/apps/nested/c.yaml": "",
};

test.each([
  [["apps/*"], ["apps/linked", "apps/old", "apps/shop", "apps/single.yaml"]],
  [["./apps/*/", "!apps/old", "!apps/l*"], ["apps/shop"]],
  [["*/*.yaml"], ["apps/single.yaml"]],
  [["teams/*/[cn]*"], ["teams/apps/nested", "teams/red/cart"]],
  [
    ["teams/**/app.yaml", "apps/s???"],
    ["apps/shop", "teams/red/cart/app.yaml"],
  ],
  [["**/deep"], ["apps/shop/deep"]],
  [["shop", "lost/*"], []],
])("%j matches %j", async (paths, expected) => {
  const members = await objectsFor(tree, set({ paths }));
  expect(members.map(({ metadata }) => metadata.annotations[`${ocm}/git-path`])).toEqual(expected);
});

test("a template is filled in as text, and inherits the set's branch and account", async () => {
  const annotations = {
    all: "${match.path} ${match.name} ${match.folder} ${match.folderName} $${match.name} ${cluster.name} ${other}",
    list: "${match.values.a.list}",
    absent: "${match.values.absent:-}",
    fallback: "${match.values.absent:-x}",
  };
  const placement = { clusterSelector: { matchLabels: { env: "${match.values.env}" } } };
  const inherited = { [`${ocm}/git-branch`]: "next", "fleetsync.io/service-account": "deployer" };
  const stated = set(
    {
      paths: ["teams/*/*.yaml"],
      template: {
        metadata: { name: "${match.folderName}-${match.name}", namespace: "kube-system", annotations },
        spec: { placement },
      },
    },
    { annotations: { ...inherited, "fleetsync.io/prune-limit": "1" } },
  );
  const [{ metadata, spec }] = await objectsFor({ "teams/red/shop.yaml": 'a: {list: [1, "b: c"]}\nenv: ""' }, stated);
  expect(metadata).toMatchObject({ name: "red-shop", namespace: "team", labels: { app: "red-shop" } });
  expect(metadata.annotations).toEqual({
    ...inherited,
    [`${ocm}/git-path`]: "teams/red/shop.yaml",
    all: "teams/red/shop.yaml shop teams/red red ${match.name} ${cluster.name} ${other}",
    list: '[1,"b: c"]',
    fallback: "x",
  });
  // An empty value must not leave a selector that chooses every cluster.
  expect(spec).toEqual({ channel: "source", placement: { clusterSelector: { matchLabels: { env: "" } } } });
});

const named = (name) => ({ valuesFile: "app.yaml", template: { metadata: { name }, spec: {} } });

test.each([
  [{ "apps/My_App/c.yaml": "" }, {}, /^apps\/My_App: "My_App" is not a name/],
  [{ "apps/all/c.yaml": "" }, {}, /the set's own name/],
  [{ "apps/a,b/c.yaml": "" }, named("x"), /a match may hold only/],
  [{ "apps/${cluster.name}/c.yaml": "" }, named("x"), /a match may hold only/],
  [{ "apps/a/c.yaml": "", "apps/a.yaml": "" }, {}, /is also declared in apps\/a/],
  [{ "apps/a": link("gone") }, {}, /^apps\/a: this symlink leads nowhere/],
  [{ "apps/a/up": link("..") }, { paths: ["**/x"] }, /leads in a circle/],
  [{ "apps/a/c.yaml": "" }, named("${match.values.id}"), /^apps\/a: it has no values.id; set it, or give a default/],
  [{ "apps/a/app.yaml": "id: [" }, named("${match.values.id:-a}"), /^apps\/a\/app.yaml:1: /],
  [{ "apps/a/app.yaml": "id: ENC[AES256_GCM,data:x]\nsops: {}" }, named("${match.values.id}"), /not decrypted/],
  [{ "apps/a/c.yaml": "" }, named("${match.nmae}"), /^spec.template: .* must go on with path, name/],
  [{}, { paths: [] }, /stated.yaml:\d: spec.paths: /],
])("%j with %j gives no Subscriptions at all", async (files, spec, message) => {
  await expect(objectsFor({ "apps/good/app.yaml": "id: good", ...files }, set(spec))).rejects.toThrow(message);
});

test("render gives one cluster's objects", async () => {
  const files = { "app/dev/c.yaml": yaml(configMap("c", { at: "${cluster.name} ${cluster.claims.zone}" })) };
  const stated = subscription("shop", "source", {
    path: "app/${cluster.labels.env}",
    annotations: { "fleetsync.io/substitute": "true" },
    spec: { placement: { clusterSelector: {} } },
  });
  const cluster = { cluster: "east", label: ["env=dev"], claim: ["zone=a=b"] };
  expect(await objectsFor(files, stated, cluster)).toMatchObject([{ data: { at: "east a=b" } }]);
  await expect(objectsFor(files, stated)).rejects.toThrow(/name a cluster with --cluster/);
  await expect(objectsFor(files, stated, { ...cluster, label: ["dev"] })).rejects.toThrow(/must look like KEY=VALUE/);
  await expect(objectsFor(files, configMap("c"))).rejects.toThrow(/must hold one Subscription or SubscriptionSet/);
});
