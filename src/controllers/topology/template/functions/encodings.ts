import { createHash } from "node:crypto";
import { Version } from "../../../../manifest/helm-version.ts";
import { hex } from "../format.ts";
import { checkLength, Fault } from "../limits.ts";
import { fromJson, isNil, sortedEntries, type Value } from "../values.ts";
import { define, type TemplateFunction, type TemplateFunctions } from "./define.ts";

/** Go's encoding/json: sorted keys, and by default no character that means something in HTML. */
function toJson(value: Value, indent: string, margin = ""): string {
  if (isNil(value)) return "null";
  if (typeof value === "string" || value instanceof Version) return JSON.stringify(String(value));
  if (typeof value === "number" && !Number.isFinite(value)) throw new Fault("JSON cannot hold this number");
  if (typeof value !== "object") return Object.is(value, -0) ? "-0" : String(value);
  const inner = margin + indent;
  const items = Array.isArray(value)
    ? value.map((item) => toJson(item, indent, inner))
    : sortedEntries(value).map(
        ([key, item]) => `${JSON.stringify(key)}:${indent && " "}${toJson(item, indent, inner)}`,
      );
  checkLength(items.reduce((total, item) => total + item.length + inner.length, 0));
  const body = indent && items.length > 0 ? `\n${inner}${items.join(`,\n${inner}`)}\n${margin}` : items.join(",");
  return Array.isArray(value) ? `[${body}]` : `{${body}}`;
}

function encoder(indent: string, special: RegExp): TemplateFunction {
  return define(["any"], (value) =>
    toJson(value, indent).replace(special, (character) => `\\u${hex(character.charCodeAt(0), 4)}`),
  );
}

function decoder(whenInvalid: () => Value): TemplateFunction {
  return define(["string"], (text) => {
    try {
      return fromJson(JSON.parse(text));
    } catch (error) {
      if (error instanceof Fault) throw error;
      return whenInvalid();
    }
  });
}

function digest(algorithm: string): TemplateFunction {
  return define(["string", "budget"], (text, budget) => {
    budget.spend(10);
    return createHash(algorithm).update(text).digest("hex");
  });
}

export const encodingFunctions: TemplateFunctions = {
  toJson: encoder("", /[<>&\u2028\u2029]/g),
  toPrettyJson: encoder("  ", /[<>&\u2028\u2029]/g),
  toRawJson: encoder("", /[\u2028\u2029]/g),
  fromJson: decoder(() => null),
  mustFromJson: decoder(() => {
    throw new Fault("the text is not JSON");
  }),
  b64enc: define(["string"], (text) => Buffer.from(text).toString("base64")),
  // Sprig would return its error message as the decoded text, which would then be written to a machine.
  b64dec: define(["string"], (text) => {
    const bare = text.replace(/[\r\n]/g, "");
    if (bare.length % 4 !== 0 || !/^[A-Za-z0-9+/]*={0,2}$/.test(bare)) throw new Fault("the text is not base64");
    return Buffer.from(bare, "base64").toString();
  }),
  sha1sum: digest("sha1"),
  sha256sum: digest("sha256"),
  sha512sum: digest("sha512"),
};
