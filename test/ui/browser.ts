import { chromium } from "playwright-core";
import { findProgram } from "../../src/manifest/programs.ts";

const executablePath = ["chromium", "chromium-browser", "google-chrome"].map((name) => findProgram(name)).find(Boolean);

/** CI must run the browser tests, so there they fail instead. */
export const lacksChromium = !executablePath && !process.env.CI;

export function launchChromium() {
  if (!executablePath) throw new Error("there is no chromium on PATH");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** The verdict that the dashboard shows for one thing, such as `{ subscription: "shop/checkout" }`. */
export async function stateOnPage(page, url, subject) {
  const [[kind, name]] = Object.entries(subject);
  const screen = kind === "target" ? `clusters/${name.split(" ")[1]}` : kind === "hub" ? "" : `${kind}s`;
  if (page.url() !== `${url}#/${screen}`) await page.goto(`${url}#/${screen}`);
  const badges = page.locator(`[data-${kind}="${name}"]`);
  return badges.evaluateAll(([badge]) => badge?.dataset.state);
}
