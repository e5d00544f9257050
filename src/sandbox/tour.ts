import { join } from "node:path";
import { annotations, labels, systemNamespace } from "../api/keys.ts";
import { shortRevision } from "../api/text.ts";
import { toYaml, toYamlStream } from "../manifest/print.ts";
import { type Kubectl, kubectlFor } from "./kubectl.ts";
import type { Repository } from "./repository.ts";
import type { Sandbox } from "./sandbox.ts";

const apiVersion = "apps.open-cluster-management.io/v1";
const inNamespace = ["-n", systemNamespace];

/** Shows the main job in a sandbox where fleetsync is running, using kubectl as a user would. Returns what to try next. */
export async function playTour(sandbox: Sandbox, say: (text: string) => void): Promise<string> {
  const kubectl = kubectlFor(sandbox.tools.kubectl, sandbox.kubeconfig);
  const repository = sandbox.repositories.get("image-sets") as Repository;
  const show: Kubectl = async (args, input) => {
    const output = await kubectl(args, input);
    say(transcript(["kubectl", ...args], output));
    return output;
  };
  const showSets = (): Promise<string> => show(["get", "clusterimagesets", "-L", "channel,visible"]);
  const waitFor = (name: string, condition: string): Promise<string> =>
    kubectl([...inNamespace, "wait", `appsub/${name}`, `--for=${condition}`, "--timeout=60s"]);

  say("\n1. A Channel names a Git repository, and a Subscription brings one folder of it to the cluster.");
  const subscribed = [
    channel("releases", `${sandbox.git.url}/image-sets`),
    subscription("fast", "releases", "clusterImageSets/fast", false),
    subscription("stable", "releases", "clusterImageSets/stable", true),
  ];
  await show([...inNamespace, "apply", "-f", "-"], toYamlStream(subscribed));
  await waitFor("fast", "condition=Ready");
  await showSets();

  const release = "clusterImageSets/fast/4.21/img4.21.0-multi.yaml";
  const commit = await repository.commit({ [release]: toYaml(imageSet("4.21.0")) }, "Offer 4.21.0");
  say(`\n2. Commit ${shortRevision(commit)} adds ${release}, and the next poll brings it.`);
  await waitFor("fast", `jsonpath={.status.revision}=${commit}`);
  await show(["get", "clusterimageset", "img4.21.0-multi", "-L", "channel,visible"]);

  say("\n3. Pausing fast and unpausing stable switches the sets in place. Nothing is deleted.");
  await show([...inNamespace, "label", "--overwrite", "appsub/fast", `${labels.pause}=true`]);
  await show([...inNamespace, "label", "--overwrite", "appsub/stable", `${labels.pause}=false`]);
  await waitFor("stable", "condition=Ready");
  await showSets();

  const shop = [channel("shop", `${sandbox.git.url}/shop`), subscription("shop", "shop", "app", false)];
  const shopFile = join(sandbox.repositories.get("shop")?.path ?? "", "subscribe.yaml");
  await sandbox.repositories
    .get("shop")
    ?.commit({ "subscribe.yaml": toYamlStream(shop) }, "Add a Channel and a Subscription");
  return [
    "  fleetsync status",
    "  kubectl delete clusterimageset img4.20.2-multi && kubectl get clusterimagesets   # it comes back",
    `  cd ${repository.path}`,
    "  git rm -rq clusterImageSets/stable/4.19 && git commit -qm 'Retire 4.19'   # four sets are pruned",
    "  git rm -rq clusterImageSets/stable && git commit -qm 'A slip'   # nothing is deleted",
    `  fleetsync status -n ${systemNamespace} stable`,
    `  kubectl apply -n default -f ${shopFile}   # an application in two waves`,
  ].join("\n");
}

export function transcript(command: readonly string[], output: string): string {
  return `\n   $ ${command.join(" ")}\n${output.trimEnd().replace(/^/gm, "   ")}`;
}

export function channel(name: string, pathname: string): object {
  return {
    apiVersion,
    kind: "Channel",
    metadata: { name, annotations: { [annotations.schedule]: "2s" } },
    spec: { type: "Git", pathname },
  };
}

function subscription(name: string, channelName: string, path: string, paused: boolean): object {
  const metadata = { name, labels: { [labels.pause]: String(paused) }, annotations: { [annotations.gitPath]: path } };
  return { apiVersion, kind: "Subscription", metadata, spec: { channel: channelName, placement: { local: true } } };
}

function imageSet(version: string): object {
  return {
    apiVersion: "hive.openshift.io/v1",
    kind: "ClusterImageSet",
    metadata: { name: `img${version}-multi`, labels: { channel: "fast", visible: "true" } },
    spec: { releaseImage: `registry.example/openshift/release:${version}-multi` },
  };
}
