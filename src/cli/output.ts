import { toJson } from "../api/json.ts";
import type { KubeObject } from "../api/object.ts";
import { toYaml, toYamlStream } from "../manifest/print.ts";
import type { OutputFormat } from "./options.ts";

/** One `List` as JSON, or a stream of YAML documents. kubectl reads either. */
export function printObjects(items: readonly KubeObject[], format: OutputFormat = "yaml"): void {
  process.stdout.write(
    format === "json" ? `${toJson({ apiVersion: "v1", kind: "List", items }, 2)}\n` : toYamlStream(items),
  );
}

/** One object, or any other data for a program. */
export function printObject(object: object, format: OutputFormat): void {
  process.stdout.write(format === "json" ? `${toJson(object, 2)}\n` : toYaml(object));
}
