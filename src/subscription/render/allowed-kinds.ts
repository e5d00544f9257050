import type { KubeObject } from "../../api/object.ts";
import type { Subscription } from "../../api/subscription.ts";

export type KindRules = Pick<Subscription["spec"], "allow" | "deny">;

/** Why `allow` or `deny` keeps an object out. A refused object stays declared, so it is reported and never pruned. */
export function refuseKind({ allow = [], deny = [] }: KindRules, { apiVersion, kind }: KubeObject): string | undefined {
  const isIn = (rules: typeof allow): boolean =>
    rules.some(
      (rule) =>
        [apiVersion, "*"].includes(rule.apiVersion ?? "") && rule.kinds?.some((each) => [kind, "*"].includes(each)),
    );
  const orRemove = "or remove the object from the repository";
  if (isIn(deny)) return `spec.deny lists ${kind} in ${apiVersion}; take it off that list, ${orRemove}`;
  if (allow.length > 0 && !isIn(allow)) return `spec.allow lacks ${kind} in ${apiVersion}; add it there, ${orRemove}`;
  return undefined;
}
