import fc from "fast-check";
import { expect, test } from "vitest";
import { configMaps } from "../../src/api/builtin.ts";
import { subscriptions } from "../../src/api/subscription.ts";
import { eventually } from "../support/eventually.ts";
import { configMap, ocm, yaml } from "../support/manifests.ts";
import { useWorld } from "../support/world.ts";

const world = useWorld();
const names = ["a", "b", "c", "d", "e", "f"];
const name = fc.constantFrom(...names);
const content = fc.dictionary(
  name,
  fc.dictionary(fc.constantFrom("x", "y"), fc.constantFrom("1", "2"), { minKeys: 1, noNullPrototype: true }),
  { noNullPrototype: true },
);
const step = fc.oneof(
  { weight: 4, arbitrary: fc.record({ type: fc.constant("commit"), content, interrupted: fc.boolean() }) },
  {
    weight: 2,
    arbitrary: fc.record({ type: fc.constant("break"), how: fc.constantFrom("typo", "path", "half"), content }),
  },
  { weight: 2, arbitrary: fc.record({ type: fc.constant("pause"), paused: fc.boolean() }) },
  { weight: 3, arbitrary: fc.record({ type: fc.constantFrom("edit", "delete"), name }) },
  { weight: 1, arbitrary: fc.record({ type: fc.constant("restart") }) },
);

const filesOf = (objects) => ({
  app: null,
  "app/README.md": "manifests",
  ...Object.fromEntries(
    Object.entries(objects).map(([key, data]) => [
      `app/${key}.yaml`,
      yaml(configMap(key, { ...data, always: "declared" })),
    ]),
  ),
});
const breakages = {
  typo: { "app/a.yaml": "apiVersion: v1\nkind: ConfigMap\n\tmetadata:" },
  half: { "app/b.yaml": "kind: ConfigMap" },
  path: { "app/": null },
};

const seeds = process.env.FLEETSYNC_SEEDS?.split(",").map(Number) ?? [1, 2, 3];

test.each(seeds)(
  "random commits, broken commits, pauses, hand edits and restarts end at the last good revision (seed %i)",
  async (seed) => {
    const app = await world.app(filesOf({}), { annotations: { "fleetsync.io/prune-limit": "100%" } });
    const { client } = world.admin;
    const inNamespace = (key) => ({ namespace: app.namespace, name: key });
    await app.apply(
      configMap("bystander"),
      configMap("impostor", {}, { annotations: { [`${ocm}/hosting-subscription`]: `${app.namespace}/app` } }),
    );
    await app.ready();

    /** `good` is the newest good commit; `synced` the newest that the controller has had the chance to apply. */
    const model = { good: {}, synced: {}, broken: false, paused: false };
    const wrongDeletions = [];
    world.api.intercept = ({ method, path }) => {
      const key = path.split("/").at(-1);
      const isWrong = !names.includes(key) || key in model.good || model.paused || model.broken;
      if (method === "DELETE" && isWrong) wrongDeletions.push(key);
    };
    const live = async () =>
      Object.fromEntries(
        (await world.list("ConfigMap", { namespace: app.namespace })).map(({ metadata, data }) => [
          metadata.name,
          data,
        ]),
      );
    const converged = () =>
      eventually(async () => {
        const declared = Object.entries(model.synced).map(([key, data]) => [key, { ...data, always: "declared" }]);
        expect(await live()).toEqual({
          ...Object.fromEntries(declared),
          bystander: { key: "value" },
          impostor: undefined,
        });
      });
    const sync = async () => {
      await app.refresh();
      if (!model.broken && !model.paused) model.synced = model.good;
    };

    const actions = {
      async commit({ content: objects, interrupted }) {
        Object.assign(model, { good: objects, broken: false });
        await app.repository.commit(filesOf(objects));
        if (interrupted) {
          await client.patch(subscriptions, inNamespace("app"), {
            metadata: { annotations: { poke: world.unique() } },
          });
          await world.restartHub();
        }
        await sync();
      },
      async break({ how, content: objects }) {
        model.broken = true;
        await app.repository.commit({ ...filesOf(objects), ...breakages[how] });
        await sync();
      },
      async pause({ paused }) {
        model.paused = paused;
        await app.pause(paused);
        await sync();
      },
      edit: ({ name: key }) =>
        client
          .patch(configMaps, inNamespace(key), { data: { always: "edited" } }, { manager: "a-hand" })
          .catch(() => {}),
      delete: ({ name: key }) => client.delete(configMaps, inNamespace(key)),
      restart: () => world.restartHub(),
    };

    const steps = fc.sample(step, { seed, numRuns: 25 });
    for (const [index, next] of [...steps, { type: "pause", paused: false }].entries()) {
      await actions[next.type](next);
      // Most steps run into the next one's wake, which is where races live.
      if (!model.paused && (index % 5 === 4 || index === steps.length)) await converged();
    }
    expect(wrongDeletions).toEqual([]);
    expect(Object.keys(await live())).toContain("impostor");
  },
);
