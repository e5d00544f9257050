import type { ClusterValues } from "../../../api/delivery.ts";
import { annotations } from "../../../api/keys.ts";
import { Problem } from "../../../api/problem.ts";

/** The syntax of `${cluster.…}`, and what may be filled in before rendering. Any other `${…}` is plain text. */

export const opening = "${cluster.";
const reference = /(\$?)\$\{cluster\.([^{}\n]{0,1024})(\}?)/g;
const inside = /^(name|(?:labels|claims)\.[\w./-]+)(?::-(.*))?$/;

/** A variable is `name`, `labels.KEY` or `claims.NAME`. */
export function valueOfVariable(cluster: ClusterValues, variable: string): string | undefined {
  if (variable === "name") return cluster.name;
  const values = variable.startsWith("labels.") ? cluster.labels : cluster.claims;
  const key = variable.slice(variable.indexOf(".") + 1);
  return Object.hasOwn(values, key) ? values[key] : undefined;
}

/** With `keepsEscapes`, a doubled dollar stays for the pass that follows rendering. */
export function fillText(
  text: string,
  lookUp: (variable: string) => string | undefined,
  fail: (message: string) => Error,
  keepsEscapes = false,
): string {
  return text.replace(reference, (whole, doubled: string, content: string, closing: string) => {
    if (doubled) return keepsEscapes ? whole : whole.slice(1);
    const [, variable, fallback] = inside.exec(content) ?? [];
    // The text is not quoted, as it may be a Secret's.
    if (!variable || !closing)
      throw fail(`${opening}…} must go on with name, labels.KEY or claims.KEY; write $${opening} to keep it as text`);
    const value = lookUp(variable) ?? fallback;
    if (value !== undefined) return value;
    throw fail(`the cluster has no ${describe(variable)}; set it, or give a default: ${opening}${variable}:-VALUE}`);
  });
}

/** The text before, between and after the references. */
export function aroundReferences(text: string): string[] {
  return text.replace(reference, "\0").split("\0");
}

function describe(variable: string): string {
  return variable.replace(/^(label|claim)s\.(.*)/, '$1 "$2"');
}

/** Thrown when rendering for no cluster in particular meets a reference. That part waits for each cluster's own render. */
export class ClusterNeeded extends Error {}

/** One render's way to its cluster. Clusters that agree on all that it was asked get the same rendering. */
export class ClusterReader {
  readonly asked = new Set<string>();
  readonly #cluster: ClusterValues | undefined;

  constructor(cluster?: ClusterValues) {
    this.#cluster = cluster;
  }

  get hasCluster(): boolean {
    return this.#cluster !== undefined;
  }

  get(variable: string): string | undefined {
    this.asked.add(variable);
    return this.#cluster && valueOfVariable(this.#cluster, variable);
  }
}

/** A cluster writes its own claims, so each use limits what a value may be. */
const uses = {
  name: { pattern: /^[a-z\d][\w.-]*$/i, rule: "start with a letter or digit, and hold only those and . _ -" },
  // Braces could make a template for Helm's `tpl`, and a line break could add to a template's YAML.
  value: { pattern: /^[^{}\p{Cc}\p{Zl}\p{Zp}]*$/u, rule: "hold no braces or line breaks" },
};

/** Fills references in before rendering. `field` says where the text stands, for messages. */
export class ClusterFiller {
  /** What was looked up, with the answers. */
  readonly answers = new Map<string, string | undefined>();
  readonly #reader: ClusterReader | undefined;

  /** There is no reader unless the Subscription substitutes. */
  constructor(reader: ClusterReader | undefined) {
    this.#reader = reader;
  }

  /** For a path or a name, in which a value can only ever be part of one segment. */
  name(text: string, field: string): string {
    if (!text.includes(opening)) return text;
    if (this.#reader) return this.#fill(this.#reader, text, field, "name");
    const remedy = `set ${annotations.substitute}: "true", and place the Subscription on managed clusters`;
    throw new Problem("InvalidSubscription", `${field} refers to the cluster; ${remedy}`);
  }

  /** For a text among a chart's values. */
  value(text: string, field: string): string {
    return this.#reader && text.includes(opening) ? this.#fill(this.#reader, text, field, "value") : text;
  }

  #fill(reader: ClusterReader, text: string, field: string, use: keyof typeof uses): string {
    const fail = (message: string): Problem => new Problem("SubstitutionFailed", `${field}: ${message}`);
    const lookUp = (variable: string): string | undefined => {
      const value = reader.get(variable);
      this.answers.set(variable, value);
      if (!reader.hasCluster) throw new ClusterNeeded();
      if (value === undefined || uses[use].pattern.test(value)) return value;
      throw fail(`to be used here, the cluster's ${describe(variable)} must ${uses[use].rule}; correct it`);
    };
    return fillText(text, lookUp, fail, use === "value");
  }
}
