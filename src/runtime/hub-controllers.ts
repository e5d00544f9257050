import { globMatcher } from "../api/hub-scope.ts";
import { Problem } from "../api/problem.ts";
import { RegistrationController } from "../controllers/registration/hub/controller.ts";
import { defaultTrust } from "../subscription/ownership/trust.ts";
import { createImportController } from "./import-wiring.ts";
import { createSubscriptionController } from "./subscription-wiring.ts";
import { type HubControllers, type HubOptions, loadedOnStart } from "./wiring.ts";

const byDefault: HubControllers = {
  subscription: createSubscriptionController,
  "subscription-set": ({ cluster, pipeline, options }) =>
    loadedOnStart(async () => {
      const { SubscriptionSetController } = await import("../controllers/subscription-set/controller.ts");
      return [new SubscriptionSetController(cluster, pipeline, globMatcher(options.watchNamespace ?? ["*"]))];
    }),
  registration: ({ cluster, pipeline, options }) => new RegistrationController(cluster, pipeline, options),
  placement: ({ cluster, pipeline }) =>
    loadedOnStart(async () => (await import("../controllers/placement/index.ts")).createControllers(cluster, pipeline)),
  addon: ({ cluster, pipeline }) =>
    loadedOnStart(async () => (await import("../controllers/addon/index.ts")).createControllers(cluster, pipeline)),
  upgrade: ({ cluster, pipeline, options }) =>
    loadedOnStart(async () =>
      (await import("../controllers/upgrade/index.ts")).createControllers(cluster, pipeline, options.releaseMirror),
    ),
  curator: ({ cluster, pipeline, options }) =>
    loadedOnStart(async () => {
      const { CuratorController } = await import("../controllers/curator/controller.ts");
      const image = options.curatorImage || process.env.IMAGE_URI || undefined;
      const allowOwnContainers = options.allowCuratorContainers ?? false;
      const importsClusters = "import" in chooseControllers(options);
      return [
        new CuratorController(cluster, pipeline, {
          image,
          allowOwnContainers,
          importsClusters,
          releaseMirror: options.releaseMirror,
        }),
      ];
    }),
  import: createImportController,
  notifier: ({ cluster, options }) =>
    loadedOnStart(async () => {
      const { NotifierController } = await import("../controllers/notifier/controller.ts");
      return [
        new NotifierController(cluster, {
          trustedNamespaces: options.trustedNamespace ?? defaultTrust.trustedNamespaces,
          tenantHosts: options.notifierHost ?? [],
          isWatched: globMatcher(options.watchNamespace ?? ["*"]),
        }),
      ];
    }),
};

const optIn: HubControllers = {
  topology: ({ cluster, pipeline }) =>
    loadedOnStart(async () => {
      const { TopologyController } = await import("../controllers/topology/controller.ts");
      return [new TopologyController(cluster, pipeline)];
    }),
  "resource-set": ({ cluster }) =>
    loadedOnStart(async () => [new (await import("../controllers/resource-set/index.ts")).ResourceSets(cluster)]),
};

export const hubControllers: HubControllers = { ...byDefault, ...optIn };

/** The controllers that `--controllers` and `--shard` ask for. */
export function chooseControllers({ shard, controllers }: HubOptions): HubControllers {
  const list = controllers ?? (shard === undefined ? ["*"] : ["subscription"]);
  const unknown = list.find((item) => item !== "*" && !Object.hasOwn(hubControllers, item.replace(/^-/, "")));
  if (unknown) {
    const known = Object.keys(hubControllers).join(", ");
    throw new Problem("InvalidFlag", `--controllers: "${unknown}" is not one of *, ${known}`);
  }
  const isAskedFor = (name: string): boolean =>
    list.includes(name) ||
    (list.includes("*") && name in byDefault) ||
    (list.includes("topology") && name === "resource-set");
  const chosen = Object.entries(hubControllers).filter(([name]) => isAskedFor(name) && !list.includes(`-${name}`));
  const unsharded = chosen.find(([name]) => name !== "subscription");
  if (shard !== undefined && unsharded) {
    const message = `--shard serves only Subscriptions; leave "${unsharded[0]}" to the hub that has no --shard`;
    throw new Problem("InvalidFlag", message);
  }
  return Object.fromEntries(chosen);
}
