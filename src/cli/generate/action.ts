import { Problem } from "../../api/problem.ts";
import { decodeText } from "../../manifest/decode.ts";
import { parseDocuments } from "../../manifest/documents.ts";
import { VariableText } from "../../manifest/envsubst.ts";
import { describeOrigin, SyntaxProblem } from "../../manifest/manifest.ts";
import { toYamlStream } from "../../manifest/print.ts";
import { print, warn } from "../terminal.ts";
import { describeSource, readSource } from "./source.ts";
import { defaultConfigFile, lookupIn, parseConfig } from "./values.ts";

interface Flags {
  from: string;
  listVariables?: boolean;
  config?: string;
}

export async function generateYamlCommand({ from, listVariables, config = defaultConfigFile() }: Flags): Promise<void> {
  const file = describeSource(from);
  if (from === "-" && process.stdin.isTTY)
    warn("Reading the template from standard input; --from takes a file or URL.");
  const bytes = await readSource(from);
  const template = withLocation(file, () => new VariableText(decodeText(bytes)));
  if (listVariables) return print(["Variables:", ...template.variables.map((name) => `  - ${name}`)].join("\n"));

  const lookup = lookupIn(process.env, config ? await readConfig(config) : new Map());
  const missing = template.missing(lookup);
  if (missing.length > 0) {
    const remedy = `set ${missing.length === 1 ? "it" : "them"} in the environment, or in a file given with --config`;
    throw new Problem("MissingVariables", `${file} needs a value for ${missing.join(", ")}; ${remedy}`);
  }
  const text = withLocation(file, () => template.substitute(lookup));
  const { values, warnings } = withLocation(file, () => parseDocuments(text), "after substitution, ");
  for (const { line, message } of warnings) warn(`${describeOrigin({ file, line })}: ${message}`);
  process.stdout.write(toYamlStream(values.map(({ value }) => value)));
}

async function readConfig(source: string): Promise<Map<string, string>> {
  const bytes = await readSource(source);
  return withLocation(describeSource(source), () => parseConfig(bytes));
}

function withLocation<T>(file: string, read: () => T, stage = ""): T {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof SyntaxProblem)) throw error;
    throw new Problem("InvalidTemplate", `${describeOrigin({ file, line: error.line })}: ${stage}${error.message}`);
  }
}
