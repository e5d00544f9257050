import { isDeepStrictEqual } from "node:util";
import { expect } from "vitest";

/** Tells what has happened to an installation's objects and works from one step to the next. */
export class ChangeTracker {
  last;
  #installation;

  constructor(installation) {
    this.#installation = installation;
  }

  async reset() {
    this.last = { ...(await this.#installation.objects()), ...(await this.#installation.works()) };
    return this.last;
  }

  /**
   * Asserts that exactly this has happened since the last call. What matches `rewritten` may have been written as well,
   * so long as its labels, data and spec are the same.
   */
  expectChanges = async ({ created = [], updated = [], deleted = [], rewritten }) => {
    const before = this.last;
    const last = await this.reset();
    const seen = { created: [], updated: [], deleted: [], recreated: [] };
    for (const key of Object.keys({ ...before, ...last }).sort()) {
      const [then, now] = [before[key], last[key]];
      const isExcused =
        rewritten?.test(key) && !updated.includes(key) && isDeepStrictEqual(then?.content, now?.content);
      if (!then) seen.created.push(key);
      else if (!now) seen.deleted.push(key);
      else if (then.uid !== now.uid) seen.recreated.push(key);
      else if (then.version !== now.version && !isExcused) seen.updated.push(key);
    }
    expect(seen).toEqual({
      created: created.toSorted(),
      updated: updated.toSorted(),
      deleted: deleted.toSorted(),
      recreated: [],
    });
    const inEtcd = (key) => key.replace(" ", key.includes("-job/") ? " jobs/" : " configmaps/");
    expect(await this.#installation.takeDeletions()).toEqual(
      deleted
        .filter((key) => key.includes("/"))
        .map(inEtcd)
        .sort(),
    );
  };
}
