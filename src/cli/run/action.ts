import { statSync } from "node:fs";
import { isKindName } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { subscriptions } from "../../api/subscription.ts";
import { Cluster } from "../../kube/cluster.ts";
import { loadClusterAccess } from "../../kube/kubeconfig.ts";
import { createLogger } from "../../kube/log.ts";
import { limitHeapGrowth } from "../../runtime/heap.ts";
import { startHub } from "../../runtime/hub.ts";
import type { HubOptions } from "../../runtime/wiring.ts";
import { defaultTrust } from "../../subscription/ownership/trust.ts";
import type { ClusterFlags } from "../options.ts";
import { interrupted } from "../terminal.ts";

export async function runCommand(flags: ClusterFlags & HubOptions & { logLevel: string }): Promise<void> {
  const absent = flags.localRoot?.find((root) => !statSync(root, { throwIfNoEntry: false })?.isDirectory());
  if (absent) throw new Problem("InvalidFlag", `--local-root ${absent} is not a folder`);
  if (flags.shard !== undefined && !/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(flags.shard))
    throw new Problem("InvalidFlag", "--shard takes up to 63 lower-case letters, digits and inner dashes");
  // A plural such as clusters.postgresql.cnpg.io would guard nothing, without a word.
  const notKind = flags.guardedKind?.find((name) => !isKindName(name));
  if (notKind)
    throw new Problem(
      "InvalidFlag",
      `--guarded-kind ${notKind} is not a Kind or Kind.group; write it as in StatefulSet.apps`,
    );
  const notHost = flags.notifierHost?.find((host) => !/^([\w.*-]+|\[[\da-f:]+\])(:(?!(80|443)$)[\d*]+)?$/i.test(host));
  if (notHost) {
    const fix = "write it as in hooks.slack.com or *.example.com:8443, with no scheme or path, and no port 80 or 443";
    throw new Problem("InvalidFlag", `--notifier-host takes a host; ${fix}`);
  }
  if (flags.healthRules !== undefined && !/^(none|[a-z0-9-]+\/[a-z0-9.-]+)$/.test(flags.healthRules))
    throw new Problem("InvalidFlag", "--health-rules takes a ConfigMap as NAMESPACE/NAME, or none");
  limitHeapGrowth();
  const access = loadClusterAccess(flags);
  const log = createLogger(flags.logLevel);
  const cluster = new Cluster(access, log);
  // A kubeconfig context's namespace is only where its user happens to work, so it earns no trust.
  const ownNamespace = access.isPod ? [access.namespace] : [];
  const trustedNamespace = flags.trustedNamespace ?? [...defaultTrust.trustedNamespaces, ...ownNamespace];
  try {
    if (!(await cluster.discovery.findAnyVersion(subscriptions.group, subscriptions.kind))) {
      log.warn("waiting for the Subscription CRD; run: fleetsync install");
    }
    const stopping = interrupted();
    const hub = await startHub(cluster, {
      leaseNamespace: ownNamespace[0],
      ...flags,
      trustedNamespace,
      standsBack: true,
    });
    log.info({ pid: process.pid, server: access.cluster.server, trustedNamespace, listening: hub.url }, "running");
    await stopping;
    log.info("stopping");
    await hub.stop();
  } finally {
    await cluster.close();
  }
}
