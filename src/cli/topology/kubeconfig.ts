import { secrets } from "../../api/builtin.ts";
import { fullName, parseFullName } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { kubeconfigSecretName } from "../../api/resource-set/keys.ts";
import { withCluster } from "../connect.ts";
import type { ClusterFlags } from "../options.ts";
import { print } from "../terminal.ts";

export function kubeconfigCommand(
  cluster: string,
  flags: ClusterFlags & { kubeconfigContext?: string },
): Promise<void> {
  return withCluster({ ...flags, context: flags.kubeconfigContext ?? flags.context }, async ({ client }, fallback) => {
    const { namespace, name } = parseFullName(cluster, fallback);
    const where = { namespace, name: kubeconfigSecretName(name) };
    const secret = await client.get(secrets, where);
    if (!secret)
      throw new Problem(
        "NotFound",
        `there is no Secret ${fullName(where)}; check the Cluster's name and --namespace, or wait until its control plane exists`,
      );
    if (!secret.data?.value)
      throw new Problem("InvalidKubeconfig", `the Secret ${fullName(where)} lacks the key value`);
    const content = Buffer.from(secret.data.value, "base64");
    // A file must get the exact bytes, and a terminal no escape sequences.
    if (process.stdout.isTTY) print(content.toString());
    else process.stdout.write(content);
  });
}
