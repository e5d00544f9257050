import semver from "semver";
import { truncate } from "../api/text.ts";

/** Versions and constraints as Helm and Sprig read them, which differs from npm around partial versions and pre-releases. */

const suffixes = String.raw`(?:-([0-9A-Za-z.-]+))?(?:\+([0-9A-Za-z.-]+))?`;
const versionPattern = new RegExp(String.raw`^v?(\d{1,15})(?:\.(\d{1,15}))?(?:\.(\d{1,15}))?${suffixes}$`);
const part = String.raw`(\d{1,15}|[xX*])`;
const termPattern = new RegExp(
  String.raw`^(!=|>=|=>|<=|=<|~>|[=<>~^]?)v?${part}(?:\.${part})?(?:\.${part})?${suffixes}$`,
);

export class VersionSyntaxError extends Error {}

export class Version {
  readonly original: string;
  readonly major: number;
  readonly minor: number;
  readonly patch: number;
  readonly prerelease: string;
  readonly metadata: string;

  static parse(text: string): Version | undefined {
    try {
      return new Version(text);
    } catch {
      return undefined;
    }
  }

  constructor(text: string) {
    const [whole, major, minor = 0, patch = 0, prerelease = "", metadata = ""] = versionPattern.exec(text) ?? [];
    if (!whole || text.length > 200 || (prerelease && !semver.valid(`0.0.0-${prerelease}`))) {
      throw new VersionSyntaxError("the text is not a version such as v1.30.2");
    }
    this.original = text;
    this.major = Number(major);
    this.minor = Number(minor);
    this.patch = Number(patch);
    this.prerelease = prerelease;
    this.metadata = metadata;
  }

  compare(other: Version): number {
    return Math.sign(
      this.major - other.major || this.minor - other.minor || this.patch - other.patch || comparePre(this, other),
    );
  }

  toString(): string {
    const { major, minor, patch, prerelease, metadata } = this;
    return `${major}.${minor}.${patch}${prerelease && `-${prerelease}`}${metadata && `+${metadata}`}`;
  }
}

function comparePre({ prerelease: a }: Version, { prerelease: b }: Version): number {
  return semver.compare(`0.0.0${a && `-${a}`}`, `0.0.0${b && `-${b}`}`);
}

interface Term {
  readonly operator: string;
  readonly bound: Version;
  /** The first part that the constraint leaves open. */
  readonly open: "major" | "minor" | "patch" | undefined;
}

export function compileConstraint(constraint: string): (version: Version) => boolean {
  if (constraint.length > 512) throw new VersionSyntaxError("the version constraint is longer than 512 characters");
  const alternatives = constraint.split("||").map((alternative) =>
    alternative
      .replace(/([^\s,]+)\s+-\s+([^\s,]+)/g, ">=$1 <=$2")
      .replace(/([=<>~^])\s+/g, "$1")
      .trim()
      .split(/[\s,]+/)
      .map(parseTerm),
  );
  return (version) =>
    alternatives.some(
      (terms) =>
        (!version.prerelease || terms.some(({ bound }) => bound.prerelease)) &&
        terms.every((term) => meets(version, term)),
    );
}

function parseTerm(text: string): Term {
  const [whole, operator = "", major, minor, patch, prerelease] = termPattern.exec(text) ?? [];
  if (!whole) throw new VersionSyntaxError(`"${truncate(text, 40)}" is not a version constraint such as ">= 1.25-0"`);
  const parts = [major, minor, patch];
  const given = parts.findIndex((each) => each === undefined || /[xX*]/.test(each));
  const numbers = parts.map((each, index) => (given >= 0 && index >= given ? 0 : each));
  const bound = new Version(`${numbers.join(".")}${prerelease ? `-${prerelease}` : ""}`);
  return { operator, bound, open: (["major", "minor", "patch"] as const)[given] };
}

function meets(version: Version, { operator, bound, open }: Term): boolean {
  const order = version.compare(bound);
  const sameMajor = version.major === bound.major;
  const sameMinor = sameMajor && version.minor === bound.minor;
  const sameLine = open === "minor" ? sameMajor : sameMinor;
  switch (operator) {
    case "<":
      return order < 0;
    case ">=":
    case "=>":
      return order >= 0;
    case ">":
      return order > 0 && (!open || open === "major" || !sameLine);
    case "<=":
    case "=<":
      return order <= 0 || (open !== undefined && sameLine);
    case "!=":
      if (!open || open === "major") return order !== 0;
      return !sameLine || (open === "patch" && comparePre(version, bound) !== 0);
    case "^":
      if (order < 0) return false;
      if (bound.major > 0 || open === "minor") return sameMajor;
      return sameMinor && (bound.minor > 0 || open === "patch" || version.patch === bound.patch);
    default: {
      if (!open && !operator.startsWith("~")) return order === 0;
      const anything = bound.major + bound.minor + bound.patch === 0 && (!open || open === "major");
      return order >= 0 && (anything || sameLine);
    }
  }
}
