import { compileConstraint, Version, VersionSyntaxError } from "../../../../manifest/helm-version.ts";
import { Fault } from "../limits.ts";
import { define, type TemplateFunction, type TemplateFunctions } from "./define.ts";

export const versionFunctions: TemplateFunctions = {
  semver: define(["string", "budget"], (text, budget) => {
    budget.spend(10);
    return orFault(() => new Version(text));
  }),
  semverCompare: define(["string", "string", "budget"], (constraint, text, budget) => {
    budget.spend(20 + 5 * constraint.length);
    return orFault(() => compileConstraint(constraint)(new Version(text)));
  }),
};

function orFault<T>(read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw error instanceof VersionSyntaxError ? new Fault(error.message) : error;
  }
}

/** What may follow a version, as in `(semver .v).Minor`. */
export function versionMethod(version: Version, name: string): TemplateFunction | undefined {
  const { major, minor, patch, prerelease, original } = version;
  const stepped = (...parts: number[]): Version =>
    orFault(() => new Version(`${original[0] === "v" ? "v" : ""}${parts.join(".")}`));
  switch (name) {
    case "Major":
      return define([], () => BigInt(major));
    case "Minor":
      return define([], () => BigInt(minor));
    case "Patch":
      return define([], () => BigInt(patch));
    case "Prerelease":
      return define([], () => prerelease);
    case "Metadata":
      return define([], () => version.metadata);
    case "Original":
      return define([], () => original);
    case "String":
      return define([], () => String(version));
    case "IncMajor":
      return define([], () => stepped(major + 1, 0, 0));
    case "IncMinor":
      return define([], () => stepped(major, minor + 1, 0));
    case "IncPatch":
      return define([], () => stepped(major, minor, prerelease ? patch : patch + 1));
    case "Compare":
      return define(["version"], (other) => BigInt(version.compare(other)));
    case "Equal":
      return define(["version"], (other) => version.compare(other) === 0);
    case "LessThan":
      return define(["version"], (other) => version.compare(other) < 0);
    case "GreaterThan":
      return define(["version"], (other) => version.compare(other) > 0);
    default:
      return undefined;
  }
}
