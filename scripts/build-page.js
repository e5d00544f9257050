// Bundles the dashboard's page, which `tsc -p src/ui/page` has checked, and puts its other files beside it.
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "rolldown";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

const [from, to] = ["src/ui/page", "dist/ui/page"];
await build({ input: `${from}/main.ts`, output: { file: `${to}/page.js`, comments: false } });
for (const file of ["index.html", "icon.svg"]) copyFileSync(`${from}/${file}`, `${to}/${file}`);
const styles = ["frame", "parts", "tables", "timeline", "screens", "grid"].map((name) =>
  readFileSync(`${from}/styles/${name}.css`, "utf8"),
);
writeFileSync(`${to}/page.css`, styles.join("\n"));
