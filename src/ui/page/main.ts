import type { DashboardSnapshot } from "../model.ts";
import { follow } from "./connection.ts";
import { type Child, dispatchEvents, h, patchChildren } from "./dom.ts";
import { banners, type Tab, theme, topBar } from "./frame.ts";
import { followAddress, updateAddress } from "./navigation.ts";
import { emptyState } from "./parts.ts";
import { clusterScreen } from "./screens/cluster.ts";
import { gridScreen } from "./screens/grid.ts";
import { imageSetScreen } from "./screens/image-sets.ts";
import { clusterList, subscriptionList } from "./screens/lists.ts";
import { operationScreen } from "./screens/operations.ts";
import { overview } from "./screens/overview.ts";
import { subscriptionScreen } from "./screens/subscription.ts";
import { versionScreen } from "./screens/versions.ts";
import { onChange, state } from "./state.ts";

interface Screen extends Tab {
  show(snapshot: DashboardSnapshot): Child;
  /** The page for one of the things that it lists. */
  showOne?(snapshot: DashboardSnapshot, subject: string): Child;
}

const home: Screen = { path: "", title: "Overview", show: overview };
const screens: readonly Screen[] = [
  home,
  { path: "grid", title: "Grid", show: gridScreen },
  { path: "subscriptions", title: "Subscriptions", show: subscriptionList, showOne: subscriptionScreen },
  { path: "clusters", title: "Clusters", show: clusterList, showOne: clusterScreen },
  { path: "versions", title: "Versions", show: versionScreen },
  { path: "image-sets", title: "Image sets", show: imageSetScreen },
  { path: "operations", title: "Operations", show: operationScreen },
];

const app = document.getElementById("app") as Element;

function draw(): void {
  const { snapshot, page } = state;
  const screen = screens.find(({ path }) => path === page.screen) ?? home;
  const { subject } = page;
  const isReady = snapshot && !snapshot.origin.isLoading;
  const content = isReady && (subject ? screen.showOne?.(snapshot, subject) : screen.show(snapshot));
  const main = h("main", { key: `${screen.path}/${subject}`, class: screen.path }, content || emptyState("Loading…"));
  document.documentElement.dataset.theme = theme();
  document.title = [subject || screen.title, snapshot?.origin.context, "fleetsync"].filter(Boolean).join(" · ");
  patchChildren(app, h("div", {}, topBar(screens, screen, snapshot), banners(snapshot), main));
  updateAddress();
}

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
followAddress();
follow();
