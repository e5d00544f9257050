import { groupBy } from "../../api/collections.ts";
import { otherCommits, shortRevision } from "../../api/text.ts";
import {
  type ClusterGroupView,
  type CommitView,
  type Judged,
  type Remedy,
  type State,
  type StepView,
  type SubscriptionView,
  type Tone,
  worstFirst,
} from "../model.ts";
import { type Child, h } from "./dom.ts";
import { hrefOf } from "./route.ts";
import { choose, state } from "./state.ts";

/** Each tone has a shape too, for those who cannot tell the colours apart. */
const shapes: Record<Tone, string> = {
  good: "M3.5 8.5l3 3 6-7",
  bad: "M4.5 4.5l7 7m0-7l-7 7",
  warn: "M8 3.5v5.5m0 3.4v.1",
  unknown: "M5.5 5.8a2.5 2.5 0 1 1 3.8 2.1C8.5 8.4 8 8.7 8 9.6m0 3v.1",
  busy: "M12.5 8A4.5 4.5 0 1 1 8 3.5h2m-1.5-2l2 2-2 2",
  idle: "M4.5 8h7",
};

export function icon(tone: Tone): Element {
  return h("svg", { class: `icon ${tone}`, viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: shapes[tone] }));
}

export function mark(tone: Tone): Element {
  return h("span", { class: `mark ${tone}` }, icon(tone));
}

/** What a verdict is about. Scripts find a badge by it. */
type Subject = Partial<Record<"subscription" | "cluster" | "target" | "operation" | "hub", string>>;

export function badge({ label, tone, verdict }: State & Partial<Judged>, subject: Subject = {}): Element {
  const data = Object.fromEntries(Object.entries(subject).map(([kind, name]) => [`data-${kind}`, name]));
  return h("span", { class: `badge ${tone}`, "data-state": verdict, ...data }, icon(tone), label);
}

export function revision(text: string | undefined): Element {
  return h("code", { title: text }, text ? shortRevision(text) : "–");
}

export function commitLine(commit: CommitView): Element {
  const { revision: id, subject, author } = commit;
  const by = author && h("span", { class: "quiet" }, `by ${author}${otherCommits(commit)}`);
  return h("p", { class: "commit" }, revision(id), subject && h("span", {}, subject), by);
}

/** A revision, with the subject of the commit that gave it its objects, where that is known. */
export function commitAt(id: string | undefined, subscription: SubscriptionView): Child {
  const { commit, revision: applied, attemptedRevision } = subscription;
  const isItself = id === commit?.revision;
  const isKnown = id !== undefined && (isItself || (id === applied && id === attemptedRevision));
  const subject =
    isKnown && commit?.subject && (isItself ? commit.subject : `Last change: ${commit.subject}${otherCommits(commit)}`);
  return [revision(id), subject && h("p", { class: "message short subject" }, subject)];
}

export function number(amount: number): string {
  return amount.toLocaleString("en");
}

/** Marks each `file:line`, which is what a reader is looking for. */
export function message(text: string | undefined): Child {
  const pieces = text?.split(/(?<![\w./@+-])([\w./@+-]+\.(?:ya?ml|json|tpl)(?::\d+)?)(?=:)/) ?? [];
  return pieces.map((piece, index) => (index % 2 === 1 ? h("code", { class: "origin" }, piece) : piece));
}

export function age(time: string | undefined): Child {
  const minutes = Math.floor((Date.now() - Date.parse(time ?? "")) / 60_000);
  if (Number.isNaN(minutes)) return undefined;
  const hours = Math.floor(minutes / 60);
  const span = hours >= 48 ? `${Math.floor(hours / 24)} days` : hours >= 1 ? `${hours} h` : `${minutes} min`;
  return h("time", { datetime: time, title: time }, minutes < 1 ? "just now" : `${span} ago`);
}

export function subscriptionLink(key: string): Element {
  return h("a", { href: hrefOf({ screen: "subscriptions", subject: key }) }, key);
}

export function clusterLink(name: string): Element {
  return h("a", { href: hrefOf({ screen: "clusters", subject: name }) }, name);
}

export function operationLink(key: string): Element {
  return h("a", { href: hrefOf({ screen: "operations", filter: key }) }, key);
}

/** The first of several names, and a button that shows the others. */
export function someOf(id: string, names: readonly string[], link: (name: string) => Element): Child {
  const { limits } = state.choices;
  const shown = names.slice(0, limits.get(id) ?? (names.length > 2 ? 1 : 2));
  const left = names.length - shown.length;
  const click = (): void => choose({ limits: new Map(limits).set(id, left > 0 ? Infinity : 1) });
  const toggle = { type: "button", key: "toggle", "aria-expanded": left === 0, on: { click } };
  const more = names.length > 2 && h("button", toggle, left > 0 ? `and ${number(left)} more` : "Show fewer");
  return names.length > 0 && h("span", { class: "names" }, shown.map(link), more);
}

/** Panels down the page. Their names keep each one's focus and scrolling when another comes or goes. */
export function stack(parts: Record<string, Child>): Element {
  return h(
    "div",
    { class: "stack" },
    Object.entries(parts).map(([name, part]) => part && h("div", { key: name }, part)),
  );
}

export function facts(pairs: readonly (readonly [Child, Child])[]): Element {
  return h(
    "dl",
    { class: "facts" },
    pairs.map(([name, value]) => value && [h("dt", {}, name), h("dd", {}, value)]),
  );
}

export function panel(title: Child, ...content: Child[]): Element {
  return h("section", { class: "panel" }, h("h2", {}, title), content);
}

export function tally(amount: number): Element {
  return h("span", { class: "tally" }, number(amount));
}

export function emptyState(title: string, ...advice: Child[]): Element {
  return h("div", { class: "nothing" }, h("strong", {}, title), advice.length > 0 && h("p", {}, advice));
}

export function remedies(list: readonly Remedy[]): Child {
  const row = ({ purpose, command }: Remedy): Element => {
    const copy = async ({ target }: MouseEvent): Promise<void> => {
      try {
        await navigator.clipboard.writeText(command);
        choose({ copied: command });
        announce("Copied");
      } catch {
        getSelection()?.selectAllChildren((target as Element).previousSibling as Node);
        announce("The command is selected, for you to copy");
      }
    };
    // The flags that name the cluster are the same on every line, so they are dimmed.
    const [, words, destination] = /^(.*?)( --(?:kubeconfig|context)=.*)?$/.exec(command) ?? [];
    const label = state.choices.copied === command ? "Copied" : "Copy";
    return h(
      "div",
      { class: "remedy", key: command },
      h("span", {}, purpose),
      h("code", {}, unbroken(words), unbroken(destination, "quiet")),
      h("button", { type: "button", "aria-label": `Copy: ${words}`, on: { click: copy } }, label),
    );
  };
  return list.length > 0 && h("div", { class: "remedies" }, list.map(row));
}

/** Lines may end between words, and not at a hyphen. */
function unbroken(text = "", style?: string): Child {
  return text.split(/( )/).map((piece) => (piece.trim() ? h("span", { class: style }, piece) : piece));
}

function announce(text: string): void {
  document.getElementById("announcer")?.replaceChildren(text);
}

/** The first of many items, and a button for more. */
export function paged<T>(id: string, items: readonly T[], size: number, show: (shown: readonly T[]) => Child): Child {
  const { limits } = state.choices;
  const limit = limits.get(id) ?? size;
  const left = items.length - limit;
  const step = Math.max(size, 50);
  const click = (): void => choose({ limits: new Map(limits).set(id, limit + step) });
  const label = left > step ? `Show ${step} more of ${number(left)}` : `Show ${left} more`;
  return [
    show(items.slice(0, limit)),
    left > 0 && h("button", { type: "button", class: "more", on: { click } }, label),
  ];
}

export function table(
  headings: readonly string[],
  rows: readonly (readonly [key: string, ...cells: Child[]])[],
): Element {
  const head = h(
    "tr",
    {},
    headings.map((heading) => h("th", { scope: "col" }, heading)),
  );
  const body = rows.map(([key, ...cells]) =>
    h(
      "tr",
      { key },
      cells.map((cell, index) => h("td", { "data-heading": headings[index] }, cell)),
    ),
  );
  return h("div", { class: "table" }, h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

export function timeline(steps: readonly StepView[], direction: "down" | "across" = "down"): Element {
  const item = ({ name, label, tone, message: text, since }: StepView): Element =>
    h(
      "li",
      { class: tone },
      mark(tone),
      h(
        "div",
        {},
        h("div", { class: "line" }, h("strong", {}, name), h("span", { class: "state" }, label), age(since)),
        text && h("p", { class: "message" }, message(text)),
      ),
    );
  return h("ol", { class: `timeline ${direction}` }, steps.map(item));
}

export function bar(shares: readonly (State & { amount: number })[]): Element {
  const present = shares.filter(({ amount }) => amount > 0);
  const text = present.map(({ amount, label }) => `${number(amount)} ${label.toLowerCase()}`).join(", ");
  const segments = present.map(({ tone, amount }) => h("span", { class: tone, css: { "flex-grow": amount } }));
  return h("span", { class: "bar", role: "img", "aria-label": text || "nothing", title: text }, segments);
}

/** How many items are in each state, the best first. */
export function sharesOf<T extends State>(
  items: readonly T[],
  weigh: (item: T) => number = () => 1,
): (State & { amount: number })[] {
  return Array.from(
    groupBy(items, ({ label }) => label),
    ([label, group]) => ({
      label,
      tone: (group[0] as T).tone,
      amount: group.reduce((sum, item) => sum + weigh(item), 0),
    }),
  ).sort((a, b) => worstFirst(b, a));
}

export function clusterGroupsBar(clusterGroups: readonly ClusterGroupView[]): Element {
  return bar(sharesOf(clusterGroups, ({ clusters }) => clusters.length));
}

export function filterBox(label: string): Element {
  const input = ({ target }: Event): void => choose({ filter: (target as HTMLInputElement).value });
  const attributes = { type: "search", placeholder: label, "aria-label": label, "aria-keyshortcuts": "/" };
  return h("input", { ...attributes, value: state.choices.filter, spellcheck: false, on: { input } });
}

export function heading(title: Child, ...tools: Child[]): Element {
  return h("div", { class: "heading" }, h("h1", { tabindex: -1 }, title), h("div", { class: "tools" }, tools));
}
