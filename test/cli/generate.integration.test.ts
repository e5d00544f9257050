// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the templates under test
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { contentUrl, readSource } from "../../src/cli/generate/source.ts";
import { fleetsync } from "../support/cli.ts";

const home = mkdtempSync(join(tmpdir(), "fleetsync-generate-"));
afterAll(() => rmSync(home, { recursive: true }));

const generate = (args, { env, input } = {}) =>
  fleetsync(["generate", "yaml", ...args], { env: { HOME: home, XDG_CONFIG_HOME: "", ...env }, input, cwd: home });

const template = "# note\nkind: Cluster\nname: ${T_NAME}\n---\nsize: ${T_SIZE:=1}\nkey: '${T_KEY}'\n";
const filled = 'kind: Cluster\nname: web\n---\nsize: 1\nkey: ""\n';
const env = { T_NAME: "web", T_KEY: "" };

test("a template comes from standard input, or from a file in any encoding", async () => {
  expect(await generate([], { env, input: template })).toEqual({ status: 0, stdout: filled, stderr: "" });
  writeFileSync(join(home, "windows.yaml"), `\ufeff${template.replaceAll("\n", "\r\n")}`, "utf16le");
  expect((await generate(["--from", "windows.yaml"], { env })).stdout).toBe(filled);
});

test("variables can be listed, and one error names all that are missing", async () => {
  const listed = await generate(["--list-variables"], { input: template });
  expect(listed.stdout).toBe("Variables:\n  - T_KEY\n  - T_NAME\n  - T_SIZE\n");
  expect(await generate([], { input: `${template}\${toString}` })).toEqual({
    status: 1,
    stdout: "",
    stderr: expect.stringContaining("standard input needs a value for T_KEY, T_NAME, toString;"),
  });
});

test("clusterctl's configuration gives values as written, and the environment wins", async () => {
  mkdirSync(join(home, "config/cluster-api"), { recursive: true });
  writeFileSync(join(home, "config/cluster-api/clusterctl.yaml"), "T_NAME: other\nt_key: 1.30\nproviders: []\n");
  const { stdout } = await generate([], {
    env: { T_NAME: "web", XDG_CONFIG_HOME: join(home, "config") },
    input: template,
  });
  expect(stdout).toBe(filled.replace('""', '"1.30"'));
});

test("an error names the place and quotes no value", async () => {
  const broken = await generate([], { env: { T_KEY: "hunter2: {" }, input: "a: 1\nb: ${T_KEY}\n" });
  expect(broken.stderr).toMatch(/^fleetsync: standard input:2: after substitution, /);
  expect(broken.stderr).not.toContain("hunter2");
  await expect(readSource(join(home, "absent.yaml"))).rejects.toThrow("absent.yaml: there is no such file");
});

test("a URL is followed through redirects, and a failure does not show its credentials", async () => {
  const server = createServer(({ url }, response) => {
    if (url === "/moved") response.writeHead(302, { Location: "/t.yaml" }).end();
    else response.writeHead(url === "/t.yaml" ? 200 : 404).end(template);
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const host = `127.0.0.1:${server.address().port}`;
  const direct = { ...env, no_proxy: "*" };
  expect((await generate(["--from", `http://${host}/moved`], { env: direct })).stdout).toBe(filled);
  const { status, stderr } = await generate(["--from", `http://me:hunter2@${host}/absent?token=hunter2`], {
    env: direct,
  });
  expect(status).toBe(1);
  expect(stderr).toContain(`cannot read http://${host}/absent: it is not there`);
  expect(stderr).not.toContain("hunter2");
});

test.each([
  ["github.com/o/r/blob/main/templates/a.yaml", "raw.githubusercontent.com/o/r/main/templates/a.yaml"],
  ["github.com/o/r/releases/v1.5.0/a.yaml", "github.com/o/r/releases/download/v1.5.0/a.yaml"],
  ["github.com/o/r/releases/latest/a.yaml", "github.com/o/r/releases/latest/download/a.yaml"],
  ["github.com/o/r/releases/download/v1/a.yaml", "github.com/o/r/releases/download/v1/a.yaml"],
  ["github.com/o/r/releases/latest/download/a.yaml", "github.com/o/r/releases/latest/download/a.yaml"],
  ["git.example/o/r/blob/main/a.yaml", "git.example/o/r/blob/main/a.yaml"],
])("the content of %s is at %s", (page, file) => {
  expect(contentUrl(new URL(`https://${page}`)).href).toBe(`https://${file}`);
});
