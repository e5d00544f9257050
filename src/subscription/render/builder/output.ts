import { pacer } from "../../../kube/concurrency.ts";
import { loadPaced } from "../../../manifest/load.ts";
import type { Loaded, Manifest, Remark } from "../../../manifest/manifest.ts";

/** Reads what a program printed. Origins have no line, since lines of the output are in no file. */
export async function loadOutput(documents: Iterable<{ text: string; file: string }>): Promise<Loaded> {
  const manifests: Manifest[] = [];
  const errors: Remark[] = [];
  const warnings: Remark[] = [];
  const pace = pacer();
  let size = 0;
  for (const { text, file } of documents) {
    const loaded = await loadPaced(Buffer.from(text), file, pace);
    const origin = { file };
    for (const { object } of loaded.manifests) manifests.push({ object, origin });
    for (const { message } of loaded.errors) errors.push({ origin, message: `in its output, ${message}` });
    for (const { message } of loaded.warnings) warnings.push({ origin, message });
    if (loaded.skipped.length > 0)
      errors.push({ origin, message: "its output holds something that is no Kubernetes object; correct or remove it" });
    size += loaded.size;
    await pace();
  }
  return { manifests, errors, warnings, skipped: [], size };
}
