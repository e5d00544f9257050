import { Problem } from "../../api/problem.ts";
import { mebibyte } from "../../api/quantity.ts";
import { pacer } from "../../kube/concurrency.ts";
import { inMebibytes, limits } from "../../manifest/limits.ts";
import { leastSizeOf, loadPaced, tooLarge } from "../../manifest/load.ts";
import type { BuildContext, InputRecord } from "./builder/inputs.ts";
import { inNamespace } from "./settings/render-settings.ts";
import { mayBeEncrypted } from "./sops/marker.ts";
import type { Transformed } from "./transform.ts";
import type { Unit } from "./walk.ts";

/** What a file or a build gave, and how to tell that it would give the same again. */
export interface UnitResult {
  readonly type: Unit["type"];
  readonly loaded: Transformed;
  readonly fileId?: string;
  readonly inputs?: InputRecord;
  /** It is a plain file with no remark, and no override names its objects. Most are. */
  readonly hasOnlyObjects?: boolean;
}

/** Files beyond this are read twice, once to be measured and once to be parsed, so that they are never all in memory. */
const bytesKept = 16 * mebibyte;

/** Loads files and builds, and holds them to a Subscription's limits. One that has not changed gives the same result again. */
export class UnitCache {
  #results = new Map<string, UnitResult>();
  #last: { units: readonly Unit[]; results: readonly UnitResult[] } = { units: [], results: [] };

  /** One result for each unit. Those of other units are forgotten. */
  async load(units: readonly Unit[], context: BuildContext): Promise<UnitResult[]> {
    const last = this.#last;
    // Most files of a large folder are the very same as last time, in the same place, and need no lookup.
    const known = units.map((unit, index) =>
      unit === last.units[index] && unit.type === "file" ? last.results[index] : this.#knownFor(unit),
    );
    const unread = units.filter((unit, index) => !known[index] && unit.type === "file");
    const contents = await measure(unread, context);

    const results: UnitResult[] = [];
    const fresh = new Map<string, UnitResult>();
    const pace = pacer();
    let [objects, size] = [0, 0];
    for (const unit of units) {
      let result = known[results.length];
      if (!result || (result.inputs && !(await result.inputs.holds(context)))) {
        result = await loadUnit(unit, context, contents.get(unit));
        // Builds are kept at once, so that a render which is cut short does not waste them.
        (result.inputs ? this.#results : fresh).set(unit.path, result);
        await pace();
        context.signal?.throwIfAborted();
      }
      results.push(result);
      objects += result.loaded.manifests.length;
      size += result.loaded.size;
      checkTotals(unit, objects, size);
    }
    for (const [path, result] of fresh) this.#results.set(path, result);
    if (this.#results.size > units.length)
      this.#results = new Map(units.map(({ path }, index) => [path, results[index] as UnitResult]));
    this.#last = { units, results };
    return results;
  }

  #knownFor({ type, path, entry }: Unit): UnitResult | undefined {
    const result = this.#results.get(path);
    return result?.type === type && (type !== "file" || result.fileId === entry.id) ? result : undefined;
  }
}

/** Refuses files that are too large together before any of them is parsed. Returns the contents of the first few. */
async function measure(files: readonly Unit[], { tree, signal }: BuildContext): Promise<Map<Unit, Uint8Array>> {
  const contents = new Map<Unit, Uint8Array>();
  if (files.length > 0) await tree.prefetch?.(files.map(({ entry }) => entry));
  const pace = pacer();
  let [size, bytesRead] = [0, 0];
  for (const file of files) {
    const bytes = await tree.read(file.entry, limits.fileBytes);
    if (!bytes) continue;
    size += leastSizeOf(bytes);
    checkTotals(file, 0, size);
    bytesRead += bytes.length;
    if (bytesRead <= bytesKept) contents.set(file, bytes);
    await pace();
    signal?.throwIfAborted();
  }
  return contents;
}

export async function loadUnit(unit: Unit, context: BuildContext, content?: Uint8Array): Promise<UnitResult> {
  const { type, path, entry } = unit;
  const bytes = type === "file" ? (content ?? (await context.tree.read(entry, limits.fileBytes))) : undefined;
  if (type !== "file" || (bytes && mayBeEncrypted(bytes)))
    return { type, ...(await (await import("./builder/build.ts")).build(unit, context)), fileId: entry.id };
  const loaded = context.transform.apply(bytes ? await loadPaced(bytes, path, pacer()) : tooLarge(path));
  const { errors, warnings, skipped, packages = [] } = loaded;
  const hasOnlyObjects = errors.length + warnings.length + skipped.length + packages.length === 0;
  return { type, loaded: inNamespace(loaded, context.settings.targetNamespace), fileId: entry.id, hasOnlyObjects };
}

function checkTotals({ path }: Unit, objects: number, size: number): void {
  if (objects <= limits.objects && size <= limits.totalBytes) return;
  const limit = objects > limits.objects ? `${limits.objects} objects` : inMebibytes(limits.totalBytes);
  throw new Problem(
    "LimitExceeded",
    `${path}: the manifests come to more than ${limit}; divide them among Subscriptions`,
  );
}
