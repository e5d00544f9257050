import { chromium } from "playwright-core";
import { findProgram } from "../../src/manifest/programs.ts";

const executablePath = ["chromium", "chromium-browser", "google-chrome"].map((name) => findProgram(name)).find(Boolean);

/** CI must run the browser tests, so there they fail instead. */
export const lacksChromium = !executablePath && !process.env.CI;

export function launchChromium() {
  if (!executablePath) throw new Error("there is no chromium on PATH");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}
