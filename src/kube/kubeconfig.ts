import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
// The package's entry point loads every generated API class, which costs a second and 70 MiB.
import {
  type Context,
  type Cluster as LibraryCluster,
  newClusters,
  newContexts,
  newUsers,
  type User,
} from "@kubernetes/client-node/dist/config_types.js";
import { parse } from "yaml";
import { messageOf, Problem } from "../api/problem.ts";

export interface KubeconfigChoice {
  kubeconfig?: string;
  context?: string;
}

/** `execConfig` is what the entry holds for a credential plugin. */
type Cluster = LibraryCluster & { readonly execConfig?: unknown };

/** One cluster, and who we are there. */
export interface ClusterAccess {
  readonly cluster: Cluster;
  readonly user: User;
  readonly namespace: string;
  /** The kubeconfig's name for this pair. */
  readonly context?: string;
  /** We run inside the cluster, and `namespace` is our own. */
  readonly isPod?: boolean;
}

interface Kubeconfig {
  clusters: Cluster[];
  users: User[];
  contexts: Context[];
  current: string | undefined;
}

const serviceAccountFolder = "/var/run/secrets/kubernetes.io/serviceaccount";

/** Looks where kubectl does: the flag, `KUBECONFIG` (merged, first entry wins), the home folder, then the pod's account. */
export function loadClusterAccess(choice: KubeconfigChoice, env: NodeJS.ProcessEnv = process.env): ClusterAccess {
  const searched = env.KUBECONFIG ? env.KUBECONFIG.split(delimiter) : [join(homedir(), ".kube", "config")];
  const files = choice.kubeconfig ? [choice.kubeconfig] : searched.filter((file) => existsSync(file));
  if (files.length > 0) return select(files.map(readKubeconfig), choice.context, files.join(", "));
  if (env.KUBERNETES_SERVICE_HOST && existsSync(serviceAccountFolder)) return podAccess(env);
  throw invalid(`no kubeconfig at ${searched.join(", ")}; pass --kubeconfig or set KUBECONFIG`);
}

/** For a kubeconfig that is not a file, such as one kept in a Secret. */
export function parseClusterAccess(text: string, origin: string): ClusterAccess {
  return select([parseKubeconfig(text, process.cwd())], undefined, origin);
}

function select(configs: Kubeconfig[], requested: string | undefined, origin: string): ClusterAccess {
  const contexts = configs.flatMap((config) => config.contexts);
  const name = requested ?? configs.find((config) => config.current)?.current;
  const context = contexts.find((candidate) => candidate.name === name);
  if (!context) {
    const known = contexts.map((candidate) => candidate.name).join(", ") || "none";
    throw invalid(
      `${origin} has no ${name ? `context "${name}"` : "current context"}; pass --context (known: ${known})`,
    );
  }
  const cluster = configs.flatMap((config) => config.clusters).find((candidate) => candidate.name === context.cluster);
  if (!cluster)
    throw invalid(`${origin}: context "${name}" names the cluster "${context.cluster}", which is not defined`);
  if (!URL.canParse(cluster.server) || !/^https?:/.test(cluster.server)) {
    throw invalid(`${origin}: the server of cluster "${cluster.name}" must be an https:// URL`);
  }
  const user = configs.flatMap((config) => config.users).find((candidate) => candidate.name === context.user);
  return { cluster, user: user ?? { name: "anonymous" }, namespace: context.namespace ?? "default", context: name };
}

function readKubeconfig(file: string): Kubeconfig {
  try {
    return parseKubeconfig(readFileSync(file, "utf8"), dirname(file));
  } catch (error) {
    // Only the first line: the rest of a YAML error quotes the file, which holds credentials.
    throw invalid(`cannot read the kubeconfig ${file}: ${messageOf(error).split("\n")[0]}`);
  }
}

function parseKubeconfig(text: string, folder: string): Kubeconfig {
  const raw = parse(text, { logLevel: "error" }) ?? {};
  const beside = (path: string | undefined): string | undefined => (path ? resolve(folder, path) : undefined);
  const users = newUsers(raw.users).map((user, index): User => {
    const tokenFile = beside(raw.users[index].user?.tokenFile);
    const command: string | undefined = user.exec?.command;
    return {
      ...user,
      certFile: beside(user.certFile),
      keyFile: beside(user.keyFile),
      exec: command?.includes("/") ? { ...user.exec, command: beside(command) } : user.exec,
      authProvider: tokenFile ? { config: { tokenFile } } : user.authProvider,
    };
  });
  const clusters = newClusters(raw.clusters).map((cluster, index): Cluster => {
    const extensions: { name: string; extension: unknown }[] = raw.clusters[index].cluster.extensions ?? [];
    const execConfig = extensions.find(({ name }) => name === "client.authentication.k8s.io/exec")?.extension;
    return { ...cluster, caFile: beside(cluster.caFile), execConfig };
  });
  return { clusters, users, contexts: newContexts(raw.contexts), current: raw["current-context"] };
}

function podAccess(env: NodeJS.ProcessEnv): ClusterAccess {
  const host = env.KUBERNETES_SERVICE_HOST?.includes(":")
    ? `[${env.KUBERNETES_SERVICE_HOST}]`
    : env.KUBERNETES_SERVICE_HOST;
  const server = `https://${host}:${env.KUBERNETES_SERVICE_PORT ?? 443}`;
  return {
    cluster: { name: "in-cluster", server, caFile: join(serviceAccountFolder, "ca.crt"), skipTLSVerify: false },
    user: { name: "in-cluster", authProvider: { config: { tokenFile: join(serviceAccountFolder, "token") } } },
    namespace: readFileSync(join(serviceAccountFolder, "namespace"), "utf8").trim(),
    isPod: true,
  };
}

function invalid(message: string): Problem {
  return new Problem("InvalidKubeconfig", message);
}
