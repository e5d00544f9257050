// Replaces the compiled entry point with a bundle of the commands' flags and `render`. Node takes longer to find
// and load their modules than to render a file. Every command works the same without this step.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "rolldown";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

const packages = ["commander", "ignore", "js-yaml", "semver", "yaml"];

/** The other commands stay as compiled. They share no state with the bundle, which ends once it has called one. */
function resolveId(specifier, importer, { kind }) {
  if (!importer) return undefined;
  if (!specifier.startsWith(".")) return packages.includes(specifier.split("/")[0]) ? undefined : false;
  const from = relative("src/cli", importer);
  const to = relative("src/cli", resolve(dirname(importer), specifier));
  const isCommand = kind === "dynamic-import" && /^(main|[\w-]+\/flags)\.ts$/.test(from);
  return isCommand && to !== "render/action.ts" ? { id: `./${to.replace(/ts$/, "js")}`, external: true } : undefined;
}

await build({
  input: "src/cli/main.ts",
  platform: "node",
  plugins: [{ name: "leave-commands", resolveId }],
  treeshake: { moduleSideEffects: false },
  makeAbsoluteExternalsRelative: false,
  output: { dir: "dist/cli", chunkFileNames: "bundle.[name].js", comments: false },
});

const licenceOf = (name) => {
  const file = readdirSync(`node_modules/${name}`).find((each) => each.startsWith("LICENSE"));
  return `${name}\n\n${readFileSync(`node_modules/${name}/${file}`, "utf8")}`;
};
writeFileSync("dist/cli/bundle.LICENSES.txt", packages.map(licenceOf).join("\n\n"));
