import { Composer, type CST, Lexer, LineCounter, Parser, type YAMLError } from "yaml";
import { limits } from "../limits.ts";
import { SyntaxProblem } from "../manifest.ts";
import { splitJsonStream, toStrictYaml } from "./leniency.ts";
import type { Documents, Steps } from "./parsed.ts";
import { ValueReader } from "./values.ts";

/** The parser refused the text, as opposed to a limit of ours. */
class Malformed extends SyntaxProblem {}

/** Reads all that kubectl does, and says where and why other text is wrong. Throws a SyntaxProblem. */
export function* parseAnyYaml(text: string): Steps<Documents> {
  try {
    return yield* parseParts([{ text, line: 1 }]);
  } catch (error) {
    if (!(error instanceof Malformed)) throw error;
    const parts = splitJsonStream(text) ?? [{ text: toStrictYaml(text), line: 1 }];
    if (parts[0]?.text === text) throw error;
    try {
      return yield* parseParts(parts);
    } catch (second) {
      // After an unclosed quote the rewritten text fails far away; the first error is nearer the mistake.
      throw second instanceof Malformed && parts.length === 1 ? error : second;
    }
  }
}

function* parseParts(parts: readonly { text: string; line: number }[]): Steps<Documents> {
  let lineAt = (_offset: number): number => 1;
  const reader = new ValueReader((offset) => lineAt(offset));
  const values: Documents["values"] = [];
  for (const part of parts) {
    const lines = new LineCounter();
    lineAt = (offset) => lines.linePos(offset).line + part.line - 1;
    const composer = new Composer({ schema: "failsafe", resolveKnownTags: false, merge: false, uniqueKeys: false });
    let isFirst = true;
    for (const document of composer.compose(tokens(part.text, lines, part.line), true)) {
      const [error] = document.errors;
      if (error) {
        const offset = Math.min(error.pos[0], part.text.trimEnd().length);
        const lineText = part.text.slice(part.text.lastIndexOf("\n", offset) + 1).split("\n", 1)[0] ?? "";
        const isJson = startsAsJson.test(part.text.slice(document.contents?.range[0]));
        throw new Malformed(explain(error, lineText, isJson), lineAt(offset));
      }
      const value = document.contents && reader.document(document.contents);
      const line = lineAt(document.contents?.range[0] ?? 0);
      if (value !== null && (isFirst || document.directives.docStart)) values.push({ value, line });
      else if (value !== null)
        reader.warnings.push({ line, message: 'ignored, as kubectl does: put "---" after "..."' });
      isFirst = false;
      yield;
    }
  }
  return {
    values,
    warnings: reader.warnings,
    aliasBytes: reader.aliasBytes,
    lineOf: (item) => reader.itemLines.get(item),
  };
}

/** Feeds the parser by hand, so that a limit stops it before it has built anything large. */
function* tokens(text: string, lines: LineCounter, firstLine: number): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  const refuse = (message: string): SyntaxProblem =>
    new SyntaxProblem(message, lines.lineStarts.length + firstLine - 1);
  lines.addNewLine(0);
  let inDocument = 0;
  for (const lexeme of new Lexer().lex(text)) {
    if (parser.stack.length > limits.nesting + 2) throw refuse(`values nest more than ${limits.nesting} deep`);
    if (++inDocument > limits.documentTokens) {
      throw refuse(`one document has more than ${limits.documentTokens} tokens; split it with "---"`);
    }
    for (const token of parser.next(lexeme)) {
      yield token;
      if (token.type === "error") return;
      if (token.type === "document") inDocument = 0;
    }
  }
  yield* parser.end();
}

const remedies: Partial<Record<YAMLError["code"], string>> = {
  TAB_AS_INDENT: "indent with spaces",
  BAD_INDENT: "check the indentation and that every bracket is closed",
  BLOCK_AS_IMPLICIT_KEY: 'check the indentation, and quote any value that holds ": "',
  MULTILINE_IMPLICIT_KEY: "check for a missing colon or wrong indentation",
  BAD_DQ_ESCAPE: "double the backslash or use single quotes",
  BAD_SCALAR_START: "quote the value",
  TAG_RESOLVE_FAILED: "quote a value that starts with !",
};

/** The parser's messages for these codes quote the file, which may hold a secret. */
const causesWithoutQuotes: Partial<Record<YAMLError["code"], string>> = {
  BAD_DQ_ESCAPE: "Invalid escape sequence",
  TAG_RESOLVE_FAILED: "Invalid tag",
  BAD_DIRECTIVE: "Invalid directive",
};

/** What pasting and merging leave behind. The parser's messages for these are misleading. */
const pasteArtifacts: [RegExp, string][] = [
  [/^\s*```/, "this is a Markdown code fence; remove it"],
  [/^(<{7}|={7}|>{7})/, "this marks a merge conflict; resolve it"],
  [/^ *\u00a0|[:-]\u00a0/, "this line has a non-breaking space; type a plain one"],
  [/^\s*\/\//, "neither YAML nor JSON has // comments; remove it"],
];

const startsAsJson = /^[\s[]*\{\s*"/;

function explain({ code, message }: YAMLError, lineText: string, isJson: boolean): string {
  const artifact = pasteArtifacts.find(([pattern]) => pattern.test(lineText));
  if (artifact) return `invalid ${isJson ? "JSON" : "YAML"}: ${artifact[1]}`;
  // The parser's causes are in YAML's terms.
  if (isJson && code === "BAD_DQ_ESCAPE") return "invalid JSON: unknown escape sequence; double the backslash";
  if (isJson) return "invalid JSON: check the commas, quotes and brackets on this line and the one before it";
  // What follows a colon in the parser's messages is a piece of the file.
  const cause = causesWithoutQuotes[code] ?? message.split(": ")[0];
  return `invalid YAML: ${cause}; ${remedies[code] ?? "correct this line or the one before it"}`;
}
