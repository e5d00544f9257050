import type { DashboardSnapshot, Tone, UnreadableKind } from "../model.ts";
import { isPressing } from "./alerts.ts";
import { type Child, h } from "./dom.ts";
import { isOutOfTouch } from "./missing.ts";
import { badge, icon, tally } from "./parts.ts";
import { state, update } from "./state.ts";

export interface Tab {
  readonly path: string;
  readonly title: string;
}

export function topBar(tabs: readonly Tab[], current: Tab, snapshot: DashboardSnapshot | undefined): Element {
  const pressing = snapshot?.alerts.filter(isPressing).length ?? 0;
  const link = (tab: Tab): Element =>
    h(
      "a",
      { href: `#/${tab.path}`, "aria-current": tab === current ? "page" : undefined },
      tab.title,
      !tab.path && pressing > 0 && tally(pressing),
    );
  const { context, namespace } = snapshot?.origin ?? {};
  const skip = (): void => document.querySelector("h1")?.focus();
  return h(
    "header",
    { class: "top" },
    h("button", { type: "button", class: "skip button", on: { click: skip } }, "Skip to the content"),
    h("span", { class: "brand" }, h("img", { src: "/icon.svg", alt: "" }), "fleetsync"),
    h("nav", { "aria-label": "Screens" }, tabs.map(link)),
    h(
      "div",
      { class: "tools" },
      h("span", { class: "context", title: "The kubeconfig's context" }, context, namespace && ` · ${namespace}`),
      liveness(snapshot),
      themeButton(),
    ),
  );
}

/** Live means that the page follows the cluster, and that a hub keeps the cluster's statuses current. */
function liveness(snapshot: DashboardSnapshot | undefined): Element {
  if (state.isDisconnected || snapshot?.origin.outage)
    return badge({ label: "Not live", tone: "bad", verdict: "unknown" }, { hub: "" });
  return snapshot?.origin.isLoading === false
    ? h("span", { title: snapshot.hub.message }, badge(snapshot.hub, { hub: "" }))
    : badge({ label: "Loading", tone: "busy" });
}

const darkSystem = matchMedia("(prefers-color-scheme: dark)");
darkSystem.addEventListener("change", () => update({}));
let chosenTheme = ifStorageWorks(() => localStorage.getItem("theme"));

/** A browser may be set to refuse storage. */
function ifStorageWorks<T>(access: () => T): T | undefined {
  try {
    return access();
  } catch {
    return undefined;
  }
}

export function theme(): string {
  return chosenTheme ?? (darkSystem.matches ? "dark" : "light");
}

function themeButton(): Element {
  const other = theme() === "dark" ? "light" : "dark";
  const click = (): void => {
    // Choosing what the system has goes back to following it.
    chosenTheme = (other === "dark") === darkSystem.matches ? undefined : other;
    ifStorageWorks(() => (chosenTheme ? localStorage.setItem("theme", chosenTheme) : localStorage.removeItem("theme")));
    update({});
  };
  const label = `Switch to the ${other} theme`;
  const halfMoon = h("path", { d: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2v12M8 5h4.5M8 8h6M8 11h4.5" });
  return h(
    "button",
    { type: "button", class: "theme", "aria-label": label, title: label, on: { click } },
    h("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": true }, halfMoon),
  );
}

/** Says why the page may be wrong or incomplete. A hub without the optional kinds is complete. */
export function banners(snapshot: DashboardSnapshot | undefined): Element {
  const { origin, hub } = snapshot ?? {};
  const banner = (tone: Tone, title: string, ...text: Child[]): Element =>
    h("p", { class: `banner ${tone}` }, icon(tone), h("span", {}, h("strong", {}, `${title} `), text));
  const kinds = (wanted: UnreadableKind["why"]): string[] =>
    origin?.unreadableKinds.filter(({ why }) => why === wanted).map(({ kind }) => kind) ?? [];
  const [absent, forbidden, failed] = [kinds("absent"), kinds("forbidden"), kinds("failed")];
  const stale = "What you see may be out of date. Trying again.";
  const narrower = !origin?.namespace && forbidden.includes("Subscription");
  return h(
    "div",
    { class: "banners", role: "alert" },
    state.isDisconnected && banner("bad", "The connection to fleetsync is lost.", stale),
    !state.isDisconnected &&
      origin?.outage &&
      banner("bad", "The cluster cannot be read:", `${origin.outage}. ${stale}`),
    origin &&
      !origin.isLoading &&
      !isOutOfTouch(origin) &&
      hub?.verdict === "failed" &&
      banner("bad", `${hub.label}:`, `${hub.message}.`),
    absent.includes("Subscription") &&
      banner("warn", "fleetsync is not installed here.", "Run ", h("code", {}, "fleetsync install")),
    forbidden.length > 0 &&
      banner(
        "warn",
        "You may not list:",
        `${forbidden.join(", ")}. `,
        narrower && ["For one namespace, run ", h("code", {}, "fleetsync ui -n NAMESPACE")],
      ),
    failed.length > 0 &&
      !origin?.outage &&
      banner("warn", "These could not be listed:", `${failed.join(", ")}. Trying again.`),
  );
}
