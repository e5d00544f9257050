import { expect } from "vitest";
import { waitFor } from "../../support/black-box.ts";
import { configMap, configMapFiles, deployment, ocm, yaml } from "../../support/manifests.ts";
import { syncUnrelatedCommit } from "./objects.ts";

const generated = (colour, image) => ({
  "app/kustomization.yaml": yaml({
    resources: ["web.yaml", "unused.yaml"],
    configMapGenerator: [{ name: "settings", literals: [`COLOUR=${colour}`] }],
    secretGenerator: [{ name: "login", literals: [`PASSWORD=${colour}`] }],
  }),
  "app/web.yaml": yaml(
    deployment("web", {
      image,
      container: { envFrom: [{ configMapRef: { name: "settings" } }, { secretRef: { name: "login" } }] },
    }),
  ),
  "app/unused.yaml": yaml(configMap(`unused-${colour}`)),
});

/** Deletions that wait for something other than an approval. */
export const waiting = [
  {
    name: "an object that a finalizer holds is not reported as pruned",
    async run({ subscribe, cluster, expectOutcome }) {
      const held = configMap("held", {}, { finalizers: ["example.com/hold"] });
      const app = await subscribe({ ...configMapFiles(2), "app/held.yaml": yaml(held) });
      await app.ready();
      await app.push({ "app/held.yaml": null });
      await expectOutcome(() => app.readiness(), expect.stringMatching(/ConfigMap \S+held: .*example\.com\/hold/));
      await cluster.patch("ConfigMap", "held", { metadata: { finalizers: null } });
      await app.ready();
    },
  },
  {
    name: "a generated ConfigMap and Secret stay until the workload that used them has rolled out",
    async run({ subscribe, cluster, expectOutcome }) {
      const observe = async () => [...(await cluster.names()), ...(await cluster.names("Secret"))];
      const app = await subscribe(generated("blue", "web:1"));
      await app.healthy();
      const old = (await observe()).filter((name) => name !== "unused-blue");
      expect(old).toHaveLength(2);

      await app.push(generated("red", "never-ready:2"));
      await waitFor(async () => expect(await observe()).not.toContain("unused-blue"));
      await app.status({
        notices: expect.arrayContaining([expect.stringMatching(/kept until Deployment web, which/)]),
      });
      // The first Pods still serve after a second attempt.
      await app.push(generated("green", "failing:3"));
      await waitFor(async () => expect(await observe()).not.toContain("unused-red"));
      expect(await observe()).toEqual(expect.arrayContaining(old));

      await app.push(generated("green", "web:4"));
      const named = (prefix) => expect.stringMatching(`^${prefix}-`);
      await expectOutcome(observe, [named("settings"), "unused-green", named("login")]);
      for (const name of old) expect(await observe()).not.toContain(name);
    },
  },
  {
    name: "a file that moves into a folder which the same commit renames keeps its object",
    async run({ subscribe, subscribeAlso, cluster, expectOutcome }) {
      const own = yaml(configMap("own"));
      const app = await subscribe({ ...configMapFiles(2), "second/own.yaml": own });
      const second = await subscribeAlso("second");
      await Promise.all([app.ready(), second.ready()]);
      const uid = await cluster.uid("ConfigMap", "c1");
      const moved = { "app/c1.yaml": null, "renamed/c1.yaml": yaml(configMap("c1", { moved: "1" })) };
      await app.push({ ...moved, "second/own.yaml": null, "renamed/own.yaml": own });
      await app.status({ notices: [expect.stringContaining(`${app.namespace}/second can be rendered`)] });

      // Nor does it matter why the other cannot be rendered.
      await second.patch({ spec: { secondaryChannel: "absent" } });
      await second.status({
        conditions: expect.arrayContaining([expect.objectContaining({ reason: "ChannelNotFound" })]),
      });
      await syncUnrelatedCommit(app);

      await second.patch({
        metadata: { annotations: { [`${ocm}/git-path`]: "renamed" } },
        spec: { secondaryChannel: null },
      });
      const observe = async () => [await cluster.uid("ConfigMap", "c1"), await cluster.data("c1")];
      await expectOutcome(observe, [uid, { moved: "1" }]);
    },
  },
];
