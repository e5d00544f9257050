import {
  describeRef,
  type KubeObject,
  type ObjectRef,
  type Resource,
  type ResourceOf,
  typeMeta,
} from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import type { WorkSpec } from "../../api/work/manifest-work.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { Cluster } from "../../kube/cluster.ts";

const reviews: ResourceOf<KubeObject & { status?: { allowed?: boolean } }> = {
  group: "authorization.k8s.io",
  version: "v1",
  kind: "SubjectAccessReview",
  plural: "subjectaccessreviews",
  namespaced: false,
};

/**
 * The account whose rights limit a work. Writes are made as that account, so the API server itself stops an escalation.
 * The reviews cover what it would not be asked about: reading for feedback, and the deletion that ownership leads to.
 * One instance serves one sync, so rights are never older than that.
 */
export class Executor {
  readonly client: KubeClient;
  readonly #agent: KubeClient;
  readonly #namespace: string | undefined;
  readonly #answers = new Map<string, Promise<boolean>>();

  constructor({ client }: Cluster, { executor }: WorkSpec) {
    const account = executor?.subject?.serviceAccount;
    if (executor?.subject && !account) throw new Problem("InvalidWork", "spec.executor.subject needs a serviceAccount");
    this.#agent = client;
    this.#namespace = account?.namespace;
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

  #allows(verb: string, { group, version, plural }: Resource, namespace: string, name?: string): Promise<boolean> {
    const resourceAttributes = { verb, group, version, resource: plural, namespace, name };
    const key = JSON.stringify(resourceAttributes);
    const groups = ["system:authenticated", "system:serviceaccounts", `system:serviceaccounts:${this.#namespace}`];
    const review = {
      ...typeMeta(reviews),
      metadata: { name: "" },
      spec: { user: this.client.impersonating, groups, resourceAttributes },
    };
    const answer =
      this.#answers.get(key) ?? this.#agent.create(reviews, review).then(({ status }) => status?.allowed === true);
    this.#answers.set(key, answer);
    return answer;
  }
}
