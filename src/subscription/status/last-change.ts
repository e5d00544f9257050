import type { ChangeRecord } from "../../api/inventory.ts";
import { asStored } from "../../api/json.ts";
import type { Inventory } from "../../apply/inventory/inventory.ts";
import type { RenderedRevision } from "../source/tracker.ts";

/**
 * Which commit changed the objects, once `rendered` has given `content`. A commit that renders the same is not it. Nor
 * is one that was already in force when the content changed, as when a cluster is added.
 */
export function nextChange(
  before: ChangeRecord | undefined,
  { revision, commit }: Pick<RenderedRevision, "revision" | "commit">,
  content: string,
): ChangeRecord {
  if (before && (before.content === content || before.comparedAt === revision))
    return { commit: before.commit, content, comparedAt: revision };
  const { subject, author, parents } = commit ?? {};
  // Commits that arrive together are read as one, so the newest is only one of those that may have made the change.
  const comparedWith = parents && parents[0] !== before?.comparedAt ? before?.comparedAt : undefined;
  return { commit: asStored({ revision, subject, author, comparedWith }), content, comparedAt: revision };
}

/** Returns the revision that changed the objects. */
export function recordChange(inventory: Inventory, rendered: RenderedRevision, content: string): string {
  const change = nextChange(inventory.checkpoint.change, rendered, content);
  inventory.record({ change });
  return change.commit.revision;
}
