import { join } from "node:path";
import { Problem } from "../api/problem.ts";
import { Pipeline } from "../apply/pipeline.ts";
import { Sources } from "../channel/sources.ts";
import type { Cluster } from "../kube/cluster.ts";
import { cacheHome } from "../manifest/programs.ts";
import { SubscriptionController } from "../subscription/controller.ts";
import { defaultTrust } from "../subscription/trust.ts";
import { type Route, serve } from "./http-server.ts";

/** The flags of `fleetsync run`. */
export interface HubOptions {
  controllers?: string[];
  listen?: string;
  trustedNamespace?: string[];
  tenantClusterKind?: string[];
  defaultServiceAccount?: string;
  localRoot?: string[];
  watchNamespace?: string[];
  cacheDir?: string;
}

export interface Hub {
  /** Where it listens, if it does. */
  readonly url: string | undefined;
  /** Lets the writes under way finish. The cluster's connection stays open. */
  stop(): Promise<void>;
}

interface Controller {
  start(): Promise<void>;
  stop(): Promise<void>;
}

interface Wiring {
  readonly cluster: Cluster;
  readonly pipeline: Pipeline;
  readonly options: HubOptions;
  readonly routes: Map<string, Route>;
}

const controllers: Record<string, (wiring: Wiring) => Controller> = {
  subscription({ cluster, pipeline, options }) {
    const sources = new Sources(cluster, {
      cacheDir: options.cacheDir ?? join(cacheHome(), "sources"),
      localRoots: options.localRoot ?? [],
    });
    const isWatched = matcher(options.watchNamespace ?? ["*"]);
    const controller = new SubscriptionController(cluster, pipeline, sources, {
      serves: ({ metadata }) => isWatched(metadata.namespace ?? ""),
      trust: {
        trustedNamespaces: options.trustedNamespace ?? defaultTrust.trustedNamespaces,
        tenantClusterKinds: options.tenantClusterKind ?? defaultTrust.tenantClusterKinds,
        defaultServiceAccount: options.defaultServiceAccount,
      },
    });
    return {
      start: () => controller.start(),
      // Sources first: a Subscription that lets go of a running source also discards its cache.
      stop: () => Promise.all([sources.stop(), controller.stop()]).then(() => {}),
    };
  },
};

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
  return Object.entries(controllers).filter(
    ([name]) => (list.includes("*") || list.includes(name)) && !list.includes(`-${name}`),
  );
}

function matcher(patterns: readonly string[]): (name: string) => boolean {
  const expression = new RegExp(
    `^(${patterns.map((pattern) => pattern.replace(/[^\w*-]/g, "\\$&").replaceAll("*", ".*")).join("|")})$`,
  );
  return (name) => expression.test(name);
}
