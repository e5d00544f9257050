import { fullName, parseFullName } from "../api/object.ts";
import type { Plan } from "../subscription/plan/plan.ts";

export interface PlanOptions {
  /** The default is as for kubectl. */
  readonly kubeconfig?: string;
  readonly context?: string;
  /** A name, or `namespace/name`. The default is all that the change could concern. */
  readonly subscription?: string;
  readonly namespace?: string;
  /** A branch, tag or commit. With neither this nor `dir`, it is what each Subscription follows. */
  readonly ref?: string;
  /** The root of a working copy, with its uncommitted changes. */
  readonly dir?: string;
  /** Leaves out the Subscriptions that name another branch. */
  readonly base?: string;
  /** As the flag of `fleetsync run`. The default is the hub's own. */
  readonly trustedNamespace?: readonly string[];
  readonly allowRemoteBases?: boolean;
  /** The folders of this machine that Channels may name. */
  readonly localRoot?: readonly string[];
  /** Has one agent of each group of clusters run a server dry run. The requests are objects on the hub for that long. */
  readonly verify?: boolean;
  /** How long to wait for each, in milliseconds. The default is 30,000. */
  readonly verifyTimeout?: number;
}

/** What syncing would do, for each Subscription. It reads with the kubeconfig's own rights, and writes nothing. */
export async function plan(options: PlanOptions = {}): Promise<Plan[]> {
  // Here, so that a program which only renders never loads the client.
  const [{ withCluster }, { planSubscriptions }, { otherControllers: controllers }] = await Promise.all([
    import("./connect.ts"),
    import("../subscription/plan/planner.ts"),
    import("./other-controllers.ts"),
  ]);
  return withCluster(options, (cluster, namespace) => {
    const subscription = options.subscription && fullName(parseFullName(options.subscription, namespace));
    return planSubscriptions(cluster, { ...options, subscription, controllers });
  });
}
