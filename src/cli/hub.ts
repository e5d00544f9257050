import { Problem } from "../api/problem.ts";
import { Pipeline } from "../apply/pipeline.ts";
import type { Cluster } from "../kube/cluster.ts";
import { type Route, serve } from "./http-server.ts";
import { curatorControllers } from "./wiring/curator.ts";
import { importControllers } from "./wiring/import.ts";
import { placementControllers } from "./wiring/placement.ts";
import { registrationControllers } from "./wiring/registration.ts";
import { resourceSetControllers } from "./wiring/resource-set.ts";
import { subscriptionControllers } from "./wiring/subscription.ts";
import { topologyControllers } from "./wiring/topology.ts";
import { upgradeControllers } from "./wiring/upgrade.ts";
import type { Controller, HubControllers, HubOptions, Wiring } from "./wiring/wiring.ts";

const byDefault: HubControllers = {
  ...subscriptionControllers,
  ...registrationControllers,
  ...placementControllers,
  ...upgradeControllers,
  ...curatorControllers,
  ...importControllers,
};
const controllers: HubControllers = { ...byDefault, ...topologyControllers, ...resourceSetControllers };

export interface Hub {
  /** Where it listens, if it does. */
  readonly url: string | undefined;
  /** Lets the writes under way finish. The cluster's connection stays open. */
  stop(): Promise<void>;
}

/** Wires the chosen controllers to one cluster and starts them. */
export async function startHub(cluster: Cluster, options: HubOptions): Promise<Hub> {
  const chosen = chooseControllers(options.controllers ?? ["*"]);
  const routes = new Map<string, Route>([["/healthz", (_request, response) => void response.end("ok\n")]]);
  const server = options.listen ? await serve(options.listen, routes, cluster.log) : undefined;
  const pipeline = new Pipeline(cluster);
  const running = chosen.map(([name, create]) => {
    const controller = create({ cluster, pipeline, options, routes });
    controller.start().then(
      () => cluster.log.info({ controller: name }, "started"),
      (error: unknown) => cluster.log.error({ controller: name, err: error }, "could not start"),
    );
    return controller;
  });
  return {
    url: server?.url,
    async stop() {
      await Promise.all([server?.stop(), ...running.map((controller) => controller.stop())]);
      pipeline.stop();
    },
  };
}

function chooseControllers(list: readonly string[]): [string, (wiring: Wiring) => Controller][] {
  const unknown = list.find((item) => item !== "*" && !Object.hasOwn(controllers, item.replace(/^-/, "")));
  if (unknown)
    throw new Problem(
      "InvalidFlag",
      `--controllers: "${unknown}" is not one of *, ${Object.keys(controllers).join(", ")}`,
    );
  const isAskedFor = (name: string): boolean =>
    list.includes(name) ||
    (list.includes("*") && name in byDefault) ||
    (list.includes("topology") && name in resourceSetControllers);
  return Object.entries(controllers).filter(([name]) => isAskedFor(name) && !list.includes(`-${name}`));
}
