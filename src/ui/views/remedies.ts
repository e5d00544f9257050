import { shellWord } from "../../api/text.ts";
import type { Remedy } from "../model.ts";

/**
 * Gives a remedy, or none if its command would not be safe to paste. The command is a template: its own words are
 * ours, and its values come from the cluster.
 */
export type Suggest = (purpose: string) => (words: TemplateStringsArray, ...values: string[]) => Remedy[];

/** One word in any shell, and never a flag. Every name that Kubernetes allows for our kinds is of this form. */
const plainValue = /^[A-Za-z0-9][\w.:/+-]*$/;

/** Commands name the dashboard's cluster, since the shell's current context may be another by then. */
export function suggestWith(flags: { kubeconfig?: string; context?: string }): Suggest {
  const destination = Object.entries(flags).flatMap(([flag, value]) => (value ? `--${flag}=${shellWord(value)}` : []));
  return (purpose) =>
    (words, ...values) => {
      const command = [String.raw(words, ...values), ...destination].join(" ");
      return values.every((value) => plainValue.test(value)) && !/\p{C}/u.test(command) ? [{ purpose, command }] : [];
    };
}
