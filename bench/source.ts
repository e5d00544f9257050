import type { Socket } from "node:net";
import { join } from "node:path";
import { channels } from "../src/api/channel.ts";
import { annotations } from "../src/api/keys.ts";
import { type KubeObject, type Named, typeMeta } from "../src/api/object.ts";
import { type Subscription, subscriptions } from "../src/api/subscription.ts";
import { toYaml } from "../src/manifest/print.ts";
import { gitHttpBackend, startGitServer } from "../src/sandbox/git-server.ts";
import { Repository } from "../src/sandbox/repository.ts";
import type { Rig, Running } from "./rig.ts";

/** A repository behind real `git http-backend`, with its requests counted. */
export interface BenchSource {
  readonly repository: Repository;
  readonly url: string;
  readonly requests: { checks: number; fetches: number };
  /** All that the server has received and sent, with headers. */
  bytes(): number;
  /** Creates the Channel `app`. */
  offer(namespace: string): Promise<unknown>;
  /** Tells a hub of a push, as GitHub would. */
  announce(hub: Running): Promise<void>;
  stop(): Promise<void>;
}

export async function startSource(rig: Rig, files: Record<string, string>): Promise<BenchSource> {
  const root = join(rig.folder, "repos");
  const backend = gitHttpBackend(root);
  const requests = { checks: 0, fetches: 0 };
  const sockets = new Set<Socket>();
  const git = await startGitServer(root, (request, response) => {
    sockets.add(request.socket);
    request.once("data", (chunk: Buffer) => requests[chunk.includes("command=ls-refs") ? "checks" : "fetches"]++);
    backend(request, response);
  });
  const repository = await Repository.create(join(root, "app"));
  await repository.commit(files);
  await repository.git("gc", "--quiet");
  const url = `${git.url}/app`;
  return {
    repository,
    url,
    requests,
    bytes: () => [...sockets].reduce((sum, { bytesRead, bytesWritten }) => sum + bytesRead + bytesWritten, 0),
    offer: (namespace) =>
      rig.cluster.client.create(channels, {
        ...typeMeta(channels),
        metadata: { namespace, name: "app", annotations: { [annotations.webhookEnabled]: "true" } },
        spec: { type: "Git", pathname: url },
      }),
    async announce(hub) {
      const headers = { "X-GitHub-Event": "push", "Content-Type": "application/json" };
      const body = JSON.stringify({ repository: { clone_url: url } });
      const response = await fetch(`${hub.url}/webhook`, { method: "POST", headers, body });
      if (!response.ok) throw new Error(await response.text());
    },
    stop: git.stop,
  };
}

export function filesOf(folder: string, objects: readonly KubeObject[]): Record<string, string> {
  return Object.fromEntries(objects.map((object) => [`${folder}/${object.metadata.name}.yaml`, toYaml(object)]));
}

export function subscribe(
  rig: Rig,
  metadata: Named & { annotations?: Record<string, string> },
  path: string,
  placement: Subscription["spec"]["placement"] = { local: true },
): Promise<unknown> {
  return rig.cluster.client.create(subscriptions, {
    ...typeMeta(subscriptions),
    metadata: { ...metadata, annotations: { ...metadata.annotations, [annotations.gitPath]: path } },
    spec: { channel: "app", placement },
  });
}

export const isReady = ({ status }: Subscription): boolean => status?.conditions?.[0]?.status === "True";
