import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { isMap, isScalar, parseDocument } from "yaml";
import { decodeText } from "../../manifest/decode.ts";
import type { Lookup } from "../../manifest/envsubst.ts";
import { SyntaxProblem } from "../../manifest/manifest.ts";

export function defaultConfigFile(): string | undefined {
  const configHome = process.env.XDG_CONFIG_HOME || join(homedir(), ".config");
  return [join(configHome, "cluster-api"), join(homedir(), ".cluster-api")]
    .flatMap((folder) => [join(folder, "clusterctl.yaml"), join(folder, "clusterctl.yml")])
    .find(existsSync);
}

/** The top-level scalars, exactly as written, by their names in lower case. Throws a SyntaxProblem. */
export function parseConfig(bytes: Uint8Array): Map<string, string> {
  const { errors, contents } = parseDocument(decodeText(bytes), { schema: "failsafe", uniqueKeys: false });
  const pairs = isMap(contents) ? contents.items : undefined;
  if (errors.length > 0 || (contents && !pairs)) {
    throw new SyntaxProblem(
      "this must be YAML with a line NAME: value for each variable",
      errors[0]?.linePos?.[0].line,
    );
  }
  return new Map(
    pairs?.flatMap(({ key, value }) =>
      isScalar(value) ? [[String(key).toLowerCase(), String(value.value ?? "")]] : [],
    ),
  );
}

/** The environment wins over the configuration file. */
export function lookupIn(environment: NodeJS.ProcessEnv, config: ReadonlyMap<string, string>): Lookup {
  const variables = new Map(Object.entries(environment));
  return (name) => variables.get(name) ?? config.get(name.toLowerCase());
}
