import { readFile } from "node:fs/promises";
import { annotations } from "../api/keys.ts";
import { isOfKind, isRecord, type KubeObject, type Resource, refOf } from "../api/object.ts";
import { messageOf, Problem } from "../api/problem.ts";
import { type Subscription, subscriptions } from "../api/subscription.ts";
import { type SubscriptionSet, subscriptionSets } from "../api/subscription-set.ts";
import { foldStringData } from "../apply/rules/declaration.ts";
import { loadManifests } from "../manifest/load.ts";
import { describeOrigin, describeRemark, type Manifest } from "../manifest/manifest.ts";
import type { FileTree } from "../manifest/tree.ts";
import { withValues } from "../subscription/fleet/targets/substitute.ts";
import type { NamespaceReader, RenderEnvironment } from "../subscription/render/environment.ts";
import { renderSpecOf } from "../subscription/render/render-spec.ts";
import { Renderer } from "../subscription/render/renderer.ts";
import { Rendering } from "../subscription/render/rendering.ts";
import { parentOf } from "../subscription/render/set/parent.ts";
import { ClusterReader } from "../subscription/render/settings/cluster-references.ts";
import { substitutes } from "../subscription/settings.ts";

export interface SubscriptionOptions {
  /** Files with one Subscription or SubscriptionSet, and the ConfigMaps and Secrets that it reads. */
  readonly subscription?: readonly string[];
  /** Which of a SubscriptionSet's Subscriptions to render. Without it, the result is the Subscriptions themselves. */
  readonly app?: string;
  /** The name of the managed cluster to render for. */
  readonly cluster?: string;
  /** That cluster's labels, each as `KEY=VALUE`. */
  readonly label?: readonly string[];
  /** Its claims, likewise. */
  readonly claim?: readonly string[];
}

/** Renders a source as the hub would for a Subscription, with files in place of the hub's objects. */
export async function renderSubscription(
  tree: FileTree,
  options: SubscriptionOptions & { readonly path?: string; readonly kubeVersion?: string },
  environment: RenderEnvironment,
): Promise<Rendering> {
  const { app, path, kubeVersion, cluster: name } = options;
  const manifests = await readObjects(options.subscription ?? []);
  const values = {
    name: name ?? "",
    labels: pairsIn(options.label, "--label"),
    claims: pairsIn(options.claim, "--claim"),
  };

  const render = async (subscription: Subscription, from = ""): Promise<Rendering> => {
    const spec = renderSpecOf(subscription);
    const fills = spec.cluster !== undefined && substitutes(subscription);
    if (fills && !name)
      throw new Problem("InvalidFlag", `the Subscription has ${annotations.substitute}; name a cluster with --cluster`);
    const forCluster = { ...spec, path: from || spec.path, kubeVersion, cluster: spec.cluster && (name ?? "any") };
    const renderer = new Renderer(forCluster, { ...environment, namespace: readerOf(manifests) });
    const rendering = await renderer.render(tree, undefined, new ClusterReader(values));
    if (!fills || rendering.problem) return rendering;
    const { errors, warnings, skipped } = rendering;
    return new Rendering({ manifests: withValues(rendering.manifests, values), errors, warnings, skipped });
  };

  const stated = onlySubscriptionIn(manifests);
  if (stated.kind === subscriptions.kind) {
    if (app) throw new Problem("InvalidFlag", "--app needs a SubscriptionSet, and the files hold a Subscription");
    return render(stated as Subscription, path);
  }
  const members = await render(parentOf(stated as SubscriptionSet));
  if (!app || members.problem) return members;
  const member = members.manifests.find(({ object }) => object.metadata.name === app);
  if (!member) throw new Problem("NotFound", `the set makes no Subscription "${app}"; leave --app out to see them`);
  return render(member.object as Subscription, path);
}

async function readObjects(files: readonly string[]): Promise<Manifest[]> {
  const manifests: Manifest[] = [];
  for (const file of files) {
    const bytes = await readFile(file).catch((error: unknown) => {
      throw new Problem("PathNotFound", `--subscription: ${messageOf(error)}`);
    });
    const loaded = loadManifests(bytes, file);
    if (loaded.errors[0]) throw new Problem("RenderFailed", describeRemark(loaded.errors[0]));
    manifests.push(...loaded.manifests);
  }
  return manifests;
}

function onlySubscriptionIn(manifests: readonly Manifest[]): KubeObject {
  const is = (kind: Resource, { object }: Manifest): boolean => isOfKind(refOf(object), kind);
  const found = manifests.filter((each) => is(subscriptions, each) || is(subscriptionSets, each));
  const [only] = found;
  if (!only || found.length > 1) {
    const message = `--subscription: the files must hold one Subscription or SubscriptionSet, and have ${found.length}`;
    throw new Problem("InvalidFlag", message);
  }
  const { spec } = (is(subscriptions, only) ? subscriptions : subscriptionSets).schema.shape;
  const [issue] = spec.safeParse(only.object.spec).error?.issues ?? [];
  if (issue) {
    const field = ["spec", ...issue.path].join(".");
    throw new Problem("InvalidSubscription", `${describeOrigin(only.origin)}: ${field}: ${issue.message}`);
  }
  return { ...only.object, metadata: { namespace: "default", ...only.object.metadata } };
}

function readerOf(manifests: readonly Manifest[]): NamespaceReader {
  return {
    isConfined: false,
    async read(kind, name) {
      const found = manifests.find(({ object }) => object.kind === kind && object.metadata.name === name)?.object;
      if (!found) return undefined;
      const { data } = kind === "Secret" ? foldStringData(found) : found;
      const decoded = Object.entries(isRecord(data) ? data : {}).map(([key, text]) => [
        key,
        Buffer.from(String(text), kind === "Secret" ? "base64" : "utf8").toString(),
      ]);
      return { uid: found.metadata.uid ?? name, data: Object.fromEntries(decoded) };
    },
  };
}

function pairsIn(pairs: readonly string[] | undefined, flag: string): Record<string, string> {
  const split = (pair: string): [string, string] => {
    const at = pair.indexOf("=");
    if (at < 1) throw new Problem("InvalidFlag", `${flag} must look like KEY=VALUE`);
    return [pair.slice(0, at), pair.slice(at + 1)];
  };
  return Object.fromEntries((pairs ?? []).map(split));
}
