import { describeRef, type ObjectRef, type Resource } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import type { WorkSpec } from "../../api/work/manifest-work.ts";
import { isAllowed } from "../../kube/access.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { Cluster } from "../../kube/cluster.ts";

/**
 * The account whose rights limit a work. Writes are made as that account, so the API server itself stops an escalation.
 * The reviews cover what it would not be asked about: reading for feedback, and the deletion that ownership leads to.
 * One instance serves one sync, so rights are never older than that.
 */
export class ExecutorAccount {
  readonly client: KubeClient;
  readonly #answers = new Map<string, Promise<boolean>>();

  constructor({ client }: Cluster, { executor }: WorkSpec) {
    const account = executor?.subject?.serviceAccount;
    if (executor?.subject && !account) throw new Problem("InvalidWork", "spec.executor.subject needs a serviceAccount");
    this.client = account ? client.asServiceAccount(account.namespace, account.name) : client;
  }

  /** Throws a Problem that names the first verb that the account lacks. */
  async require(verbs: readonly string[], ref: ObjectRef, resource: Resource): Promise<void> {
    if (!this.client.impersonating) return;
    for (const verb of verbs) {
      // Most grants cover a whole namespace, which one review settles for every object in it.
      if (
        (await this.#allows(verb, resource, ref.namespace)) ||
        (await this.#allows(verb, resource, ref.namespace, ref.name))
      )
        continue;
      throw new Problem(
        "Forbidden",
        `the executor ${this.client.impersonating} may not ${verb} ${describeRef(ref)}; grant it that right`,
      );
    }
  }

  #allows(verb: string, resource: Resource, namespace: string, name?: string): Promise<boolean> {
    const key = JSON.stringify([verb, resource.group, resource.plural, namespace, name]);
    const answer = this.#answers.get(key) ?? isAllowed(this.client, verb, resource, { namespace, name });
    this.#answers.set(key, answer);
    return answer;
  }
}
