import { readFileSync } from "node:fs";
import { join } from "node:path";
import { shortRevision } from "../api/text.ts";
import { toYamlStream } from "../manifest/print.ts";
import { kubectlFor } from "./kubectl.ts";
import { simulatedOutcomes } from "./outcome.ts";
import type { Repository } from "./repository.ts";
import type { Sandbox } from "./sandbox.ts";
import { channel, transcript } from "./tour.ts";

/** Runs fleetsync against the sandbox, and gives what it printed. */
export type Fleetsync = (args: string[]) => Promise<string>;

const file = "greeter/deployment.yaml";
const inNamespace = ["-n", "greetings"];

/** Shows a plan, a staged rollout and a rollback on a sandbox of three clusters. Returns what to try next. */
export async function playFleetTour(
  sandbox: Sandbox,
  fleetsync: Fleetsync,
  say: (text: string) => void,
): Promise<string> {
  const kubectl = kubectlFor(sandbox.tools.kubectl, sandbox.kubeconfig);
  const repository = sandbox.repositories.get("fleet") as Repository;
  const original = readFileSync(join(repository.path, file), "utf8");
  const show = async (...args: string[]): Promise<void> =>
    say(transcript(["fleetsync", ...args], await fleetsync(args)));
  const showStatus = (): Promise<void> => show("status", "greetings/greeter");
  const waitFor = (field: string, value: string): Promise<string> =>
    kubectl([...inNamespace, "wait", "appsub/greeter", `--for=jsonpath={.status.${field}}=${value}`, "--timeout=120s"]);
  const edit = (tag: string): void => repository.write({ [file]: original.replace("greeter:1.0", `greeter:${tag}`) });

  say("\n1. One Subscription sends a service to three clusters. cluster1 is the canary.");
  await kubectl(["label", "managedcluster", "cluster1", "tier=canary"]);
  await kubectl(["create", "namespace", "greetings"]);
  const source = toYamlStream([channel("fleet", `${sandbox.git.url}/fleet`)]);
  await kubectl([...inNamespace, "apply", "-f", "-", "-f", join(repository.path, "hub")], source);
  await waitFor("rollout.phase", "Complete");
  await showStatus();

  say("\n2. Before a new image is even committed, plan shows what it will do, and in what order.");
  edit("1.1");
  await show("plan", "--dir", repository.path);
  const good = await repository.commit({}, "Greet with 1.1");
  say(
    `\n3. Commit ${shortRevision(good)} goes to the canary first, and to the rest once the canary has stayed healthy.`,
  );
  await waitFor("rollout.phase", "Soaking");
  await showStatus();
  await waitFor("revision", good);

  edit(`1.2-${simulatedOutcomes.neverReady}`);
  const bad = await repository.commit({}, "Greet with 1.2");
  say(`\n4. The pods of commit ${shortRevision(bad)} never become ready. At the deadline the canary is rolled back.`);
  await waitFor("rollout.phase", "RolledBack");
  await waitFor("clusters.healthy", "3");
  await showStatus();

  edit("1.3");
  const fixed = await repository.commit({}, "Greet with 1.3");
  say(`\n5. Commit ${shortRevision(fixed)} fixes it, and goes through.`);
  await waitFor("revision", fixed);
  await showStatus();
  return [
    "  fleetsync status greetings/greeter --watch",
    "  kubectl --context cluster2 -n greetings get configmap greeter -o yaml",
    "  fleetsync rollback greetings/greeter",
    `  cd ${repository.path}   # edit, then: fleetsync plan --dir .`,
  ].join("\n");
}
