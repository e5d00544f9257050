import { Problem } from "../../api/problem.ts";
import { count } from "../../api/text.ts";
import { RenderError, type RenderOptions, render } from "../../library/render.ts";
import { describeRemark } from "../../manifest/manifest.ts";
import type { OutputFormat } from "../options.ts";
import { printObjects } from "../output.ts";
import { warn } from "../terminal.ts";

export async function renderCommand(source: string, flags: RenderOptions & { output?: OutputFormat }): Promise<void> {
  const { manifests, warnings, skipped } = await render(source, flags).catch(reportErrors);
  for (const remark of [...skipped, ...warnings]) warn(describeRemark(remark));
  printObjects(
    manifests.map(({ object }) => object),
    flags.output,
  );
}

function reportErrors(error: unknown): never {
  if (!(error instanceof RenderError)) throw error;
  for (const remark of [...error.skipped, ...error.warnings, ...error.errors]) warn(describeRemark(remark));
  throw new Problem("RenderFailed", `${count(error.errors.length, "error")}; nothing would be applied`);
}
