import { expect } from "vitest";
import { waitFor } from "../../support/black-box.ts";
import { configMap, configMapFiles, deployment, ocm, yaml } from "../../support/manifests.ts";
import { deploymentType, readWeb, syncUnrelatedCommit, webFile } from "./objects.ts";

const declaredTwice = {
  "app/shared.yaml": yaml(configMap("shared", { first: "1" })),
  "second/shared.yaml": yaml(configMap("shared", { second: "1" })),
};

/** Syncs `app`, and then subscribes `second`, which declares the same object. */
async function subscribeBoth({ subscribe, subscribeAlso, cluster }, secondOptions) {
  const app = await subscribe(declaredTwice);
  await app.ready();
  const uid = await cluster.uid("ConfigMap", "shared");
  const second = await subscribeAlso("second", secondOptions);
  const observe = async () => ({
    second: await second.readiness(),
    data: await cluster.data("shared"),
    sameUid: (await cluster.uid("ConfigMap", "shared")) === uid,
  });
  return { app, second, observe };
}

const takenOver = { second: "Ready", data: { second: "1" }, sameUid: true };

export const ownership = [
  {
    name: "a file that moves between Subscriptions keeps its object",
    async run({ subscribe, subscribeAlso, cluster, expectOutcome }) {
      const app = await subscribe({ ...configMapFiles(2), "second/own.yaml": yaml(configMap("own")) });
      const second = await subscribeAlso("second");
      await Promise.all([app.ready(), second.ready()]);
      const uid = await cluster.uid("ConfigMap", "c1");
      await second.sync({ "app/c1.yaml": null, "second/c1.yaml": yaml(configMap("c1", { moved: "1" })) });
      await app.ready();

      await app.delete();
      await waitFor(async () => expect(await cluster.names()).toEqual(["c1", "own"]));
      const observe = async () => [await cluster.uid("ConfigMap", "c1"), await cluster.data("c1")];
      await expectOutcome(observe, [uid, { moved: "1" }]);
    },
  },
  {
    name: "a file that moves to a paused Subscription keeps its object",
    async run({ subscribe, subscribeAlso, cluster, expectOutcome }) {
      const app = await subscribe({ ...configMapFiles(2), "second/own.yaml": yaml(configMap("own")) });
      const second = await subscribeAlso("second");
      await Promise.all([app.ready(), second.ready()]);
      const uid = await cluster.uid("ConfigMap", "c1");
      await second.pause();
      await app.push({ "app/c1.yaml": null, "second/c1.yaml": yaml(configMap("c1", { moved: "1" })) });
      await app.status({ notices: [expect.stringContaining(`left for Subscription ${app.namespace}/second`)] });

      await second.resume();
      const observe = async () => [await cluster.uid("ConfigMap", "c1"), await cluster.data("c1")];
      await expectOutcome(observe, [uid, { moved: "1" }]);
    },
  },
  {
    name: "a second Subscription gets a conflict that names the owner",
    async run(context) {
      const { app, observe } = await subscribeBoth(context);
      const second = expect.stringMatching(`^Conflict: .*belongs to Subscription ${app.namespace}/app`);
      await context.expectOutcome(observe, { second, data: { first: "1" }, sameUid: true });
      await app.ready();
    },
  },
  {
    name: "an object is taken over from a paused Subscription",
    async run(context) {
      const { app, second, observe } = await subscribeBoth(context);
      await second.notReady("Conflict");
      await app.pause();
      await second.annotate({ [`${ocm}/manual-refresh-time`]: "1" });
      await second.status({ observedRefresh: "1" });
      await context.expectOutcome(observe, takenOver);
    },
  },
  {
    name: "an object is taken over from a deleted Subscription",
    async run(context) {
      const { app, second, observe } = await subscribeBoth(context);
      await second.notReady("Conflict");
      await app.delete();
      await context.expectOutcome(observe, takenOver);
    },
  },
  {
    name: "reconcile-option mergeAndOwn takes an object from an active Subscription",
    async run(context) {
      const { observe } = await subscribeBoth(context, { annotations: { [`${ocm}/reconcile-option`]: "mergeAndOwn" } });
      await context.expectOutcome(observe, takenOver);
    },
  },
  {
    name: "kubectl's fields are adopted, and leave when Git drops them",
    async run({ subscribe, cluster, expectOutcome }) {
      const withEnv = (...names) => ({ container: { env: names.map((name) => ({ name, value: "1" })) } });
      await cluster.kubectlApply(deployment("web", withEnv("KEPT", "DROPPED")));
      const uid = await cluster.uid(deploymentType, "web");
      const app = await subscribe(webFile(withEnv("KEPT", "DROPPED")));
      await app.ready();
      await app.sync(webFile(withEnv("KEPT")));
      await syncUnrelatedCommit(app);
      await expectOutcome(async () => (await readWeb(cluster)).env, ["KEPT"]);
      expect(await cluster.uid(deploymentType, "web")).toBe(uid);
    },
  },
];
