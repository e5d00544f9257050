import { type DashboardSnapshot, type PromotionChain, type PromotionGate, worstFirst } from "../../model.ts";
import { type Child, h } from "../dom.ts";
import { badge, commitAt, paged, panel, revision, subscriptionLink, tally } from "../parts.ts";

/** Each chain as a row, from development to production. */
export function promotionsPanel({ fleet }: DashboardSnapshot, chains: readonly PromotionChain[]): Child {
  const byKey = new Map(fleet.subscriptions.map((each) => [each.key, each]));
  const step = ({ key, gate }: PromotionChain["steps"][number]): Child => {
    const subscription = byKey.get(key);
    const state = subscription
      ? badge(subscription, { subscription: key })
      : badge({ label: "Not listed", tone: "unknown" });
    return [
      gate && gateItem(gate),
      h(
        "li",
        { class: "environment", key },
        h("div", { class: "line" }, subscriptionLink(key), state),
        subscription && h("div", { class: "at" }, commitAt(subscription.revision, subscription)),
      ),
    ];
  };
  const worstIn = ({ steps }: PromotionChain) =>
    steps.flatMap(({ key, gate }) => [gate ?? [], byKey.get(key) ?? []].flat()).sort(worstFirst)[0] ?? unlisted;
  const row = ({ steps }: PromotionChain): Element =>
    h("li", { key: steps.at(-1)?.key }, h("ol", { class: "chain" }, steps.map(step)));
  const inOrder = chains.toSorted((a, b) => worstFirst(worstIn(a), worstIn(b)));
  return (
    chains.length > 0 &&
    panel(
      ["Promotions", tally(chains.length)],
      paged("promotions", inOrder, 4, (shown) => h("ul", { class: "rows" }, shown.map(row))),
    )
  );
}

const unlisted = { tone: "unknown" } as const;

function gateItem({ label, tone, message, candidate, soakEndsAt }: PromotionGate): Element {
  const until =
    soakEndsAt && new Date(soakEndsAt).toLocaleString("en", { weekday: "short", hour: "numeric", minute: "2-digit" });
  return h(
    "li",
    { class: `gate ${tone}`, title: message },
    h("span", {}, label),
    h("span", { class: "arrow", "aria-hidden": true }),
    h("small", {}, candidate && revision(candidate), until && h("time", { datetime: soakEndsAt }, `until ${until}`)),
  );
}
