import fc from "fast-check";
import { binding, only, placement } from "../support/fleet-world.ts";
import { channel, configMap, subscription, yaml } from "../support/manifests.ts";
import { byPlacement, cluster, inNamespace, selecting, subscriptionSet, withLabels } from "./support.ts";

/** A repository that manages its own hub, random edits of it, and what the clusters must end up with. */

export const clusters = ["east", "west"];
const tierReference = `\${cluster.labels.tier}`;
const targets = {
  local: { placement: { local: true }, chooses: (name) => name === "hub" },
  all: { placement: only(...clusters), chooses: (name) => name !== "hub" },
  east: { placement: only("east"), chooses: (name) => name === "east" },
  a: { placement: withLabels({ tier: "a" }), chooses: (name, { tiers }) => tiers[name] === "a" },
  placed: { placement: byPlacement("some"), chooses: (name, { tiers, placed }) => tiers[name] === placed },
};

export function firstModel() {
  const objects = ["one", "one", "one", "two", "two", "three", "three", "set/s0", "set/s0", "spare"];
  return {
    next: 1,
    tiers: { east: "a", west: "b" },
    placed: "b",
    selfLimit: undefined,
    setTo: "all",
    folders: ["one", "two", "three", "spare", "set/s0"],
    apps: {
      one: { folder: "one", to: "local" },
      two: { folder: "two", to: "a" },
      three: { folder: "three", to: "placed" },
    },
    objects: Object.fromEntries(objects.map((folder, index) => [`o${index}`, { folder, value: "0" }])),
  };
}

const pick = (items, number) => items[number % items.length];
const isInSet = (folder) => folder.startsWith("set/");
const unusedFolders = ({ folders, apps }) =>
  folders.filter((folder) => !isInSet(folder) && !Object.values(apps).some((app) => app.folder === folder));
const onObject = (edit) => (model, a, b) => {
  const name = pick(Object.keys(model.objects), a);
  if (name) edit(model, name, b);
};
const onApp = (edit) => (model, a, b) => {
  const name = pick(Object.keys(model.apps), a);
  if (name) edit(model, model.apps[name], b, name);
};

function addFolder(model, prefix) {
  const folder = `${prefix}${model.next++}`;
  model.folders.push(folder);
  model.objects[`n${model.next++}`] = { folder, value: "0" };
  return folder;
}

const edits = {
  addObject(model, a, b) {
    const extras = [{}, { isSecret: true }, { isGuarded: true }, { value: tierReference }];
    model.objects[`n${model.next++}`] = { folder: pick(model.folders, a), value: "0", ...pick(extras, b) };
  },
  changeObject: onObject((model, name) => Object.assign(model.objects[name], { value: String(model.next++) })),
  removeObject: onObject((model, name) => delete model.objects[name]),
  moveObject: onObject((model, name, b) => Object.assign(model.objects[name], { folder: pick(model.folders, b) })),
  addChild(model, a, b) {
    const folder = (a % 2 && pick(unusedFolders(model), a)) || addFolder(model, "f");
    model.apps[`app${model.next++}`] = { folder, to: pick(Object.keys(targets), b) };
  },
  removeChild: onApp((model, _app, _b, name) => delete model.apps[name]),
  placeChild: onApp((_model, app, b) => Object.assign(app, { to: pick(Object.keys(targets), b) })),
  pointChildElsewhere: onApp((model, app, b) =>
    Object.assign(app, { folder: pick(unusedFolders(model), b) ?? app.folder }),
  ),
  renameFolder: onApp((model, app) => {
    const [from, to] = [app.folder, `f${model.next++}`];
    model.folders = model.folders.map((folder) => (folder === from ? to : folder));
    for (const each of [app, ...Object.values(model.objects)]) if (each.folder === from) each.folder = to;
  }),
  override: onApp((model, app, b) => {
    const own = Object.keys(model.objects).filter((name) => model.objects[name].folder === app.folder);
    app.overridden = app.overridden ? undefined : pick(own, b);
  }),
  substitute: onApp((_model, app) => Object.assign(app, { substitutes: !app.substitutes })),
  stage: onApp((_model, app) => Object.assign(app, { to: "all", isStaged: true })),
  relabel: (model, a) => {
    model.tiers[pick(clusters, a)] = model.tiers[pick(clusters, a)] === "a" ? "b" : "a";
  },
  editPlacement: (model) => Object.assign(model, { placed: model.placed === "a" ? "b" : "a" }),
  editItself: (model) => Object.assign(model, { selfLimit: String(model.next++) }),
  placeSet: (model, a) => Object.assign(model, { setTo: pick(Object.keys(targets), a) }),
  addToSet: (model) => addFolder(model, "set/s"),
  removeFromSet(model, a) {
    const folder = pick(model.folders.filter(isInSet), a);
    model.folders = model.folders.filter((each) => each !== folder);
    for (const [name, object] of Object.entries(model.objects))
      if (object.folder === folder) delete model.objects[name];
  },
};

const edit = fc.noBias(fc.tuple(fc.constantFrom(...Object.keys(edits)), fc.nat(99), fc.nat(99)));
export const commit = fc.noBias(fc.array(edit, { minLength: 2, maxLength: 5 }));

export function edited(model, steps) {
  const next = structuredClone(model);
  for (const [name, a, b] of steps) edits[name](next, a, b);
  return next;
}

/** By name, those of the set included. */
function appsOf({ apps, folders, setTo }) {
  const ofSet = folders.filter(isInSet).map((folder) => [folder.slice(4), { folder, to: setTo }]);
  return { ...apps, ...Object.fromEntries(ofSet) };
}

const substitutes = (app) => app.substitutes && app.to !== "local";

function subscriptionOf(name, app, { objects }) {
  const isStaged = app.isStaged && app.to === "all";
  const overridden = objects[app.overridden]?.isSecret ? undefined : app.overridden;
  return subscription(name, "source", {
    path: app.folder,
    annotations: {
      ...(substitutes(app) && { "fleetsync.io/substitute": "true" }),
      ...(isStaged && { "fleetsync.io/rollout-canary": "name=east" }),
    },
    spec: {
      placement: targets[app.to].placement,
      packageOverrides: overridden && [
        { packageName: overridden, packageOverrides: [{ path: "data.value", value: "overridden" }] },
      ],
    },
  });
}

export function bootstrapOf(model, namespace, url) {
  const annotations = model.selfLimit && { "fleetsync.io/prune-limit": model.selfLimit };
  const self = subscription("self", "source", { path: "hub", annotations, namespace });
  return [channel("source", url, { namespace }), self];
}

export function filesOf(model, namespace, url) {
  const template = { spec: { placement: targets[model.setTo].placement } };
  const hub = [
    ...bootstrapOf(model, namespace, url),
    ...clusters.map((name) => cluster(name, { tier: model.tiers[name] })),
    ...[
      binding(),
      placement("some", selecting({ tier: model.placed })),
      subscriptionSet("set", { channel: "source", paths: ["set/*"], template }),
      ...Object.entries(model.apps).map(([name, app]) => subscriptionOf(name, app, model)),
    ].map((object) => inNamespace(namespace, object)),
  ];
  const objectOf = (name, { value, isSecret, isGuarded }) =>
    isSecret
      ? { apiVersion: "v1", kind: "Secret", metadata: { name }, stringData: { value } }
      : configMap(name, { value }, isGuarded && { annotations: { "fleetsync.io/guard": "true" } });
  return Object.fromEntries([
    ...hub.map((object) => [`hub/${object.metadata.name}.yaml`, yaml(object)]),
    ...model.folders.map((folder) => [`${folder}/README.md`, "An app."]),
    ...Object.entries(model.objects).map(([name, each]) => [`${each.folder}/${name}.yaml`, yaml(objectOf(name, each))]),
  ]);
}

/** Each ConfigMap's and Secret's value and owner, by `cluster Kind name`, and the names of the Subscriptions. */
export function expectedOf(model) {
  const objects = {};
  for (const [owner, app] of Object.entries(appsOf(model))) {
    for (const place of ["hub", ...clusters].filter((each) => targets[app.to].chooses(each, model))) {
      for (const [name, { folder, value, isSecret }] of Object.entries(model.objects)) {
        if (folder !== app.folder) continue;
        const filled = value === tierReference && substitutes(app) ? model.tiers[place] : value;
        const isOverridden = app.overridden === name && !isSecret;
        objects[`${place} ${isSecret ? "Secret" : "ConfigMap"} ${name}`] = {
          value: isOverridden ? "overridden" : filled,
          owner,
        };
      }
    }
  }
  return { objects, subscriptions: ["self", "set", ...Object.keys(appsOf(model))].sort() };
}
