import { valueAt } from "../../api/field-path.ts";
import type { TopologyDecision } from "./decision/decide.ts";
import { contentDigest } from "./decision/names.ts";
import { templateRefOf } from "./decision/references.ts";

const quietPeriod = 2000;

/**
 * One commit often edits a class, its templates and a Cluster, which then arrive one by one. Acting on each would
 * replace the machines several times, so an edit is acted on once no other has followed it for a moment.
 */
export class EditDebouncer {
  readonly #seen = new Map<string, { definition: string; until: number }>();

  /** The time until which to wait, or undefined if that has passed. */
  until(key: string, { topology, clusterClass, current }: TopologyDecision, now: number): number | undefined {
    const sources = [clusterClass.object, ...clusterClass.templates.map((use) => current.find(templateRefOf(use)))];
    const definition = contentDigest([
      valueAt(topology.cluster, ["spec", "topology"]),
      sources.map((source) => [source?.metadata.uid, source?.metadata.generation]),
    ]);
    const known = this.#seen.get(key);
    const until = known?.definition === definition ? known.until : now + quietPeriod;
    this.#seen.set(key, { definition, until });
    return until > now ? until : undefined;
  }

  forget(key: string): void {
    this.#seen.delete(key);
  }
}
