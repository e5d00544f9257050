import type { DashboardSnapshot } from "../model.ts";
import { follow } from "./connection.ts";
import { type Child, dispatchEvents, h, patchChildren } from "./dom.ts";
import { banners, type Tab, theme, topBar } from "./frame.ts";
import { emptyState } from "./parts.ts";
import { gridScreen } from "./screens/grid.ts";
import { imageSetScreen } from "./screens/image-sets.ts";
import { clusterList, subscriptionList } from "./screens/lists.ts";
import { operationScreen } from "./screens/operations.ts";
import { overview } from "./screens/overview.ts";
import { subscriptionScreen } from "./screens/subscription.ts";
import { versionScreen } from "./screens/versions.ts";
import { freshChoices, onChange, state, update } from "./state.ts";

interface Screen extends Tab {
  show(snapshot: DashboardSnapshot): Child;
}

const home: Screen = { path: "", title: "Overview", show: overview };
const screens: readonly Screen[] = [
  home,
  { path: "grid", title: "Grid", show: gridScreen },
  { path: "subscriptions", title: "Subscriptions", show: subscriptionList },
  { path: "clusters", title: "Clusters", show: clusterList },
  { path: "versions", title: "Versions", show: versionScreen },
  { path: "image-sets", title: "Image sets", show: imageSetScreen },
  { path: "operations", title: "Operations", show: operationScreen },
];

/** `#/SCREEN/REST`. The rest names a Subscription on that screen, and fills the filter on the others. */
function route(): { screen: Screen; subscription?: string; filter: string } {
  const [, path, ...pieces] = location.hash.split("/");
  const screen = screens.find((each) => each.path === path) ?? home;
  const rest = pieces.join("/");
  return path === "subscriptions" ? { screen, subscription: rest, filter: "" } : { screen, filter: rest };
}

const app = document.getElementById("app") as Element;

function draw(): void {
  const { snapshot } = state;
  const { screen, subscription } = route();
  const isReady = snapshot && !snapshot.origin.isLoading;
  const content = isReady && (subscription ? subscriptionScreen(snapshot, subscription) : screen.show(snapshot));
  const main = h("main", { key: location.hash, class: screen.path }, content || emptyState("Loading…"));
  document.documentElement.dataset.theme = theme();
  document.title = [subscription || screen.title, snapshot?.origin.context, "fleetsync"].filter(Boolean).join(" · ");
  patchChildren(app, h("div", {}, topBar(screens, screen, snapshot), banners(snapshot?.origin), main));
}

function onNavigate(): void {
  update({ choices: { ...freshChoices(), filter: route().filter } });
  scrollTo(0, 0);
  document.querySelector("h1")?.focus();
}

addEventListener("hashchange", onNavigate);
addEventListener("resize", draw);
addEventListener("keydown", (event) => {
  const filter = document.querySelector("input");
  if (event.key !== "/" || event.ctrlKey || event.metaKey || !filter || event.target === filter) return;
  event.preventDefault();
  filter.select();
  filter.focus();
});
// Ages are relative.
setInterval(draw, 30_000);
dispatchEvents(app);
onChange(draw);
onNavigate();
follow();
