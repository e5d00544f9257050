import { generateKeyPairSync } from "node:crypto";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { cp, rm } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "yaml";
import { namespaces } from "../api/builtin.ts";
import { Problem } from "../api/problem.ts";
import type { KeyPair } from "../api/x509.ts";
import { KubeClient } from "../kube/client.ts";
import { Connection } from "../kube/connection.ts";
import { loadClusterAccess } from "../kube/kubeconfig.ts";
import { createAuthority } from "./certificates.ts";
import { freePorts, loopback } from "./network.ts";
import { Daemon } from "./process.ts";
import type { Tools } from "./tools.ts";
import { until } from "./until.ts";

export interface ControlPlane {
  /** The path of an administrator's kubeconfig. */
  readonly kubeconfig: string;
  readonly server: string;
  /** The URL of its etcd. */
  readonly etcd: string;
  /** Kills the API server, and resolves once a new one serves the same data at the same address. */
  restartApiServer(): Promise<void>;
  /** Kills the API server, until it is restarted. */
  stopApiServer(): Promise<void>;
  /** Copies etcd's data, for which etcd stops for a moment. Returns the copy's path, which lasts as long as the plane. */
  snapshot(): Promise<string>;
  /**
   * Starts everything again on a snapshot, or without one on an empty etcd, at the same address and with the same
   * certificates. Resource versions go back too, as after a plain `etcdctl snapshot restore`.
   */
  restore(snapshot?: string): Promise<void>;
  stop(): Promise<void>;
}

type Flags = Record<string, string | number | boolean>;

const controllers = [
  "csrsigning",
  "garbagecollector",
  "namespace",
  "serviceaccount",
  "clusterrole-aggregation",
  "pvc-protection",
  "pv-protection",
];

/** Starts a real etcd, API server and controller manager on free loopback ports, keeping their files in `folder`. */
export async function startControlPlane(
  tools: Tools,
  folder: string,
  name = "sandbox",
  apiServerFlags: Flags = {},
  moreControllers: readonly string[] = [],
): Promise<ControlPlane> {
  mkdirSync(folder, { recursive: true });
  const [etcdUrl, peerUrl, server] = (await freePorts(3)).map(
    (port, index) => `${index === 2 ? "https" : "http"}://${loopback}:${port}`,
  ) as [string, string, string];
  const files = await writeCredentials(folder, name, server);

  const daemons = new Map<string, Daemon>();
  const start = (program: keyof Tools, flags: Flags): void => {
    const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
    daemons.set(program, new Daemon(tools[program], args, join(folder, `${program}.log`)));
  };
  const stop = async (): Promise<void> => {
    await Promise.all(Array.from(daemons.values(), (daemon) => daemon.stop()));
  };
  const stopApiServer = async (): Promise<void> => {
    await daemons.get("kube-apiserver")?.stop();
  };
  const startApiServer = async (): Promise<void> => {
    await stopApiServer();
    start("kube-apiserver", {
      "etcd-servers": etcdUrl,
      "bind-address": loopback,
      "advertise-address": loopback,
      "secure-port": new URL(server).port,
      "endpoint-reconciler-type": "none",
      "service-cluster-ip-range": "10.96.0.0/16",
      "tls-cert-file": files.serverCert,
      "tls-private-key-file": files.serverKey,
      "client-ca-file": files.caCert,
      "authorization-mode": "RBAC",
      "service-account-issuer": server,
      "service-account-key-file": files.accountKey,
      "service-account-signing-key-file": files.accountKey,
      ...apiServerFlags,
    });
    await untilServing(files.kubeconfig, daemons);
  };

  const dataFolder = join(folder, "etcd");
  const startEtcd = (): void =>
    start("etcd", {
      "data-dir": dataFolder,
      "listen-client-urls": etcdUrl,
      "advertise-client-urls": etcdUrl,
      "listen-peer-urls": peerUrl,
      "initial-advertise-peer-urls": peerUrl,
      "initial-cluster": `default=${peerUrl}`,
    });
  const startAll = async (): Promise<void> => {
    startEtcd();
    await startApiServer();
    start("kube-controller-manager", {
      kubeconfig: files.kubeconfig,
      controllers: [...controllers, ...moreControllers].join(","),
      "secure-port": 0,
      "leader-elect": false,
      "kube-api-qps": 200,
      "kube-api-burst": 400,
      "cluster-signing-cert-file": files.caCert,
      "cluster-signing-key-file": files.caKey,
    });
  };
  const snapshot = async (): Promise<string> => {
    const copy = mkdtempSync(join(folder, "snapshot-"));
    await daemons.get("etcd")?.stop();
    // A .tmp file is 64 MB that etcd has set aside for its next log.
    await cp(dataFolder, copy, { recursive: true, filter: (path) => !path.endsWith(".tmp") }).finally(startEtcd);
    await untilServing(files.kubeconfig, daemons);
    return copy;
  };
  const restore = async (copy?: string): Promise<void> => {
    await stop();
    daemons.clear();
    await rm(dataFolder, { recursive: true });
    if (copy) await cp(copy, dataFolder, { recursive: true });
    await startAll();
  };

  try {
    await startAll();
  } catch (error) {
    await stop();
    throw error;
  }
  const { kubeconfig } = files;
  return {
    kubeconfig,
    server,
    etcd: etcdUrl,
    restartApiServer: startApiServer,
    stopApiServer,
    snapshot,
    restore,
    stop,
  };
}

async function untilServing(kubeconfig: string, daemons: ReadonlyMap<string, Daemon>): Promise<void> {
  const connection = new Connection(loadClusterAccess({ kubeconfig }), { deadline: 5000 });
  const isServing = async (): Promise<boolean> => {
    for await (const line of connection.lines({ method: "GET", path: "/readyz", query: { verbose: true } }, 5000)) {
      if (line.includes("check passed"))
        return !!(await new KubeClient(connection).get(namespaces, { name: "default" }));
    }
    return false;
  };
  try {
    await until("the API server", () => {
      for (const [program, daemon] of daemons) {
        if (!daemon.running)
          throw new Problem("SandboxFailed", `${program} stopped while starting:\n${daemon.logTail()}`);
      }
      return isServing().catch(() => false);
    });
  } finally {
    connection.close();
  }
}

type CredentialFiles = Record<"caCert" | "caKey" | "serverCert" | "serverKey" | "accountKey" | "kubeconfig", string>;

async function writeCredentials(folder: string, name: string, server: string): Promise<CredentialFiles> {
  const write = (file: string, text: string): string => {
    writeFileSync(join(folder, file), text, { mode: 0o600 });
    return join(folder, file);
  };
  const authority = await createAuthority(`${name}-ca`);
  const serving = await authority.issue("CN=kube-apiserver");
  const admin = await authority.issue("CN=admin, O=system:masters");
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  return {
    caCert: write("ca.crt", authority.cert),
    caKey: write("ca.key", authority.key),
    serverCert: write("server.crt", serving.cert),
    serverKey: write("server.key", serving.key),
    accountKey: write("accounts.key", privateKey.export({ type: "sec1", format: "pem" }).toString()),
    kubeconfig: write("kubeconfig", kubeconfigText(name, server, authority.cert, admin)),
  };
}

function kubeconfigText(name: string, server: string, ca: string, user: KeyPair): string {
  return stringify({
    apiVersion: "v1",
    kind: "Config",
    "current-context": name,
    contexts: [{ name, context: { cluster: name, user: name } }],
    clusters: [{ name, cluster: { server, "certificate-authority-data": btoa(ca) } }],
    users: [{ name, user: { "client-certificate-data": btoa(user.cert), "client-key-data": btoa(user.key) } }],
  });
}
