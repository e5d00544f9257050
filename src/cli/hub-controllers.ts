import { Problem } from "../api/problem.ts";
import { curatorControllers } from "./wiring/curator.ts";
import { importControllers } from "./wiring/import.ts";
import { placementControllers } from "./wiring/placement.ts";
import { registrationControllers } from "./wiring/registration.ts";
import { resourceSetControllers } from "./wiring/resource-set.ts";
import { subscriptionControllers } from "./wiring/subscription.ts";
import { topologyControllers } from "./wiring/topology.ts";
import { upgradeControllers } from "./wiring/upgrade.ts";
import type { HubControllers, HubOptions } from "./wiring/wiring.ts";

const byDefault: HubControllers = {
  ...subscriptionControllers,
  ...registrationControllers,
  ...placementControllers,
  ...upgradeControllers,
  ...curatorControllers,
  ...importControllers,
};

export const hubControllers: HubControllers = { ...byDefault, ...topologyControllers, ...resourceSetControllers };

/** The controllers that `--controllers` and `--shard` ask for. */
export function chooseControllers({ shard, controllers }: HubOptions): HubControllers {
  const list = controllers ?? (shard === undefined ? ["*"] : Object.keys(subscriptionControllers));
  const unknown = list.find((item) => item !== "*" && !Object.hasOwn(hubControllers, item.replace(/^-/, "")));
  if (unknown) {
    const known = Object.keys(hubControllers).join(", ");
    throw new Problem("InvalidFlag", `--controllers: "${unknown}" is not one of *, ${known}`);
  }
  const isAskedFor = (name: string): boolean =>
    list.includes(name) ||
    (list.includes("*") && name in byDefault) ||
    (list.includes("topology") && name in resourceSetControllers);
  const chosen = Object.entries(hubControllers).filter(([name]) => isAskedFor(name) && !list.includes(`-${name}`));
  const undivided = chosen.find(([name]) => !(name in subscriptionControllers));
  if (shard !== undefined && undivided) {
    const message = `--shard serves only Subscriptions; leave "${undivided[0]}" to the hub that has no --shard`;
    throw new Problem("InvalidFlag", message);
  }
  return Object.fromEntries(chosen);
}
