import { messageOf } from "../api/problem.ts";
import { ConnectionError, hasStatus } from "../kube/errors.ts";

/** The API server gives RBAC's denials and those of admission the same code and reason. Only their text differs. */
function isRbacDenial(error: unknown, message: string): boolean {
  return hasStatus(error, 403) && / cannot \S+ (resource|path) /.test(message);
}

/** What to tell the user of a command that failed. */
export function describeFailure(error: unknown): string {
  const oneLine = messageOf(error).replace(/\s+/g, " ").trim();
  if (hasStatus(error, 401)) return "the API server refused the kubeconfig's credentials; log in again";
  if (isRbacDenial(error, oneLine)) return `${oneLine}; ask the cluster's administrator for that right`;
  if (error instanceof ConnectionError) return `${oneLine}; check the network, --kubeconfig and --context`;
  return messageOf(error);
}
