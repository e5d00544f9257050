import { setImmediate } from "node:timers/promises";
import { Semaphore } from "../../kube/concurrency.ts";
import { type FileTree, resolvePath } from "../../manifest/tree.ts";

const unchangedFolders = new Semaphore(1);

/**
 * Of the many Subscriptions that one commit wakes, those whose folder it changed render first. The others may still
 * read a file elsewhere, so they render too: one in each turn of the event loop, which lets requests pass between them.
 */
export class RenderOrder {
  #folderId: string | undefined;

  async turnFor(tree: FileTree, path: string): Promise<void> {
    const found = await resolvePath(tree, path);
    const id = "entry" in found ? found.entry.id : undefined;
    const isUnchanged = id === this.#folderId;
    this.#folderId = id;
    if (isUnchanged) await unchangedFolders.run(() => setImmediate());
  }
}
