import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { KnownHost } from "../../../src/channel/git/known-hosts.ts";
import { networkLimits } from "../../../src/channel/network/limits.ts";
import { listenOnLoopback } from "../../../src/sandbox/network.ts";
import { Daemon } from "../../../src/sandbox/process.ts";
import { fleetsync } from "../../support/cli.ts";
import { eventually } from "../../support/eventually.ts";
import { configMap, yaml } from "../../support/manifests.ts";
import { cachedFiles, latest, lower, useFixtures } from "../support/fixtures.ts";
import { largeFiles } from "../support/large-files.ts";
import { lacksSshd, sshKey, startSshd } from "../support/servers.ts";

const fixtures = useFixtures();

test.each([
  ["git.example T KEY comment", 22, true],
  ["# git.example T KEY", 22, false],
  ["other,GIT.example T KEY\r\n", 22, true],
  ["*.exam?le T KEY", 22, true],
  ["*.example,!git.* T KEY", 22, false],
  ["git.example.org T KEY", 22, false],
  ["git.example T KEY", 2222, false],
  ["[git.example]:2222 T KEY", 2222, true],
  ["git.example T KEY\n@revoked * T KEY", 22, false],
  ["@cert-authority git.example T KEY", 22, false],
])("known hosts %j trust git.example:%i: %s", (text, port, isTrusted) => {
  const key = Buffer.from("\0\0\0\x01Tkey");
  const known = new KnownHost(text.replaceAll("KEY", key.toString("base64")), "git.example", port);
  expect(known.hostKeyError(key, "here") === undefined).toBe(isTrusted);
});

describe("over OpenSSH", () => {
  const files = { "a.yaml": yaml(configMap("a")) };
  let [sshd, keys, repository, url, options] = [];

  beforeAll(async () => {
    if (lacksSshd) return;
    keys = {
      plain: sshKey(fixtures.folder, "plain"),
      locked: sshKey(fixtures.folder, "locked", "-N", "open sesame", "-a", "2"),
      rsa: sshKey(fixtures.folder, "rsa", "-t", "rsa", "-b", "2048", "-m", "PEM"),
      pkcs8: sshKey(fixtures.folder, "pkcs8", "-t", "ecdsa", "-m", "PKCS8", "-N", "open sesame"),
    };
    sshd = await startSshd(fixtures.folder, Object.values(keys));
    repository = await fixtures.repository(files);
    url = sshd.url(repository.path);
    options = { secret: { sshKey: keys.plain.private }, settings: { knownHosts: `${sshd.pin()}\n${sshd.old.pin()}` } };
  });
  beforeEach(({ skip }) => skip(lacksSshd, "needs /usr/sbin/sshd, from the package openssh-server"));
  afterAll(() => sshd?.stop());

  test.each([
    ["2", true],
    ["2", false],
    ["0", true],
    ["0", false],
  ])(
    "with protocol version %s and allowFilter %s, a huge file blocks only its own path",
    async (version, hasFilters) => {
      const { repository, huge, renderAt } = await largeFiles(fixtures, { allowFilter: hasFilters });
      const source = await fixtures.source((version === "2" ? sshd : sshd.old).url(repository.path), options);
      expect(await renderAt(source, "app")).toEqual(["large-1", "large-2", "small"]);
      const cached = cachedFiles(source).reduce((sum, pack) => sum + statSync(pack).size, 0);
      expect(cached < huge.length / 2).toBe(hasFilters);
      expect(await renderAt(source, "media")).toMatch(/media\/huge.yaml.*larger than/);
    },
  );

  test.each(["2", "0"])("protocol version %s reads tips, annotated tags and deep commits", async (version) => {
    const server = version === "2" ? sshd : sshd.old;
    const deep = await fixtures.repository();
    const source = await fixtures.source(server.url(deep.path), options);
    await expect(latest(source)).rejects.toThrow(/no branches/);
    const first = await deep.commit({ a: "first" });
    await deep.commit({ a: "tagged" });
    await deep.git("tag", "-a", "v1", "-m", "release");
    expect(await latest(source, { tag: "v1" })).toEqual({ a: "tagged" });
    await deep.git("tag", "-d", "v1");
    const commit = "commit refs/heads/main\ncommitter a <a@example.test> 1 +0000\ndata 0\n";
    const input = `${commit}from refs/heads/main^0\n${commit.repeat(60)}`;
    execFileSync("git", ["fast-import", "--quiet"], { cwd: deep.path, input });
    await deep.commit({ a: "tip" });
    expect(await latest(source)).toEqual({ a: "tip" });
    expect(await latest(source, { commit: first })).toEqual({ a: "first" });
    await expect(latest(source, { commit: "1".repeat(40) })).rejects.toMatchObject({ reason: "RevisionNotFound" });
  });

  test.each(["locked", "rsa", "pkcs8"])("a %s key logs in", async (name) => {
    const secret = { sshKey: keys[name].private.replaceAll("\n", "\r\n"), passphrase: "open sesame\n" };
    expect((await (await fixtures.source(url, { ...options, secret })).check()).resolve({})).toBe(repository.first);
  });

  test("a wrong passphrase, key or path each says so", async () => {
    const read = (secret) => fixtures.read(url, { ...options, secret });
    await expect(read({ sshKey: keys.locked.private, passphrase: "no" })).rejects.toThrow(
      /passphrase is missing or wrong/,
    );
    await expect(read({ sshKey: sshKey(fixtures.folder, "stranger").private })).rejects.toThrow(/refused the SSH key/);
    const slow = Buffer.from(keys.locked.private.replace(/-----[^-]*-----/g, ""), "base64");
    // The number of rounds follows the options' length and a salt of 16 bytes with its own.
    slow.writeUInt32BE(1e9, slow.indexOf("bcrypt") + 6 + 4 + 4 + 16);
    const armoured = keys.locked.private.replace(/\n[^-]+\n/, `\n${slow.toString("base64")}\n`);
    await expect(read({ sshKey: armoured, passphrase: "open sesame" })).rejects.toThrow(/too long to decrypt/);
    await expect(fixtures.read(`${url}-absent`, options)).rejects.toThrow(
      /says: .*does not appear to be a git repository/,
    );
  });

  test("a path stays text on the server's command line", async () => {
    const odd = await fixtures.repository(files);
    const path = `${odd.path} it's $HOME!`;
    renameSync(odd.path, path);
    expect(await fixtures.read(sshd.url(path), options)).toEqual(files);
  });

  test("an unknown host is refused with the line that would pin it, and a changed key is refused", async () => {
    const { secret } = options;
    const { message } = await fixtures.read(url, { secret }).catch((error) => error);
    expect(message).toContain(execFileSync("ssh-keygen", ["-lf", sshd.hostKeys.ed25519.path]).toString().split(" ")[1]);
    expect(message.split("knownHosts in the Channel's ConfigMap: ")[1]).toBe(sshd.pin());
    const changed = { knownHosts: sshd.pin(keys.plain) };
    await expect(fixtures.read(url, { secret, settings: changed })).rejects.toThrow(/is not the pinned one/);
    expect(await fixtures.read(url, { secret, settings: changed, insecureSkipVerify: true })).toEqual(files);
  });

  test("a hashed pin of the server's second key is enough", async () => {
    const file = join(fixtures.folder, "hashed");
    writeFileSync(file, `${sshd.pin(sshd.hostKeys.ecdsa)}\n`);
    execFileSync("ssh-keygen", ["-H", "-f", file], { stdio: "ignore" });
    expect(
      await fixtures.read(url, { secret: { ...options.secret, known_hosts: readFileSync(file, "utf8") } }),
    ).toEqual(files);
  });

  test("a server that says nothing times out", async () => {
    const server = createServer((socket) => socket.on("error", () => {}).resume());
    onTestFinished(() => void server.close());
    lower(networkLimits, { idleMilliseconds: 200 });
    const port = await listenOnLoopback(server);
    await expect(fixtures.read(`ssh://127.0.0.1:${port}/app`, options)).rejects.toThrow(/no answer within/);
  });

  test("render uses its user's agent and keys, and a Channel never does", async () => {
    const env = { HOME: join(fixtures.folder, "home"), SSH_AUTH_SOCK: join(fixtures.folder, "agent") };
    mkdirSync(join(env.HOME, ".ssh"), { recursive: true });
    writeFileSync(join(env.HOME, ".ssh/known_hosts"), sshd.pin());
    const agent = new Daemon("ssh-agent", ["-D", "-a", env.SSH_AUTH_SOCK], join(fixtures.folder, "agent.log"));
    onTestFinished(() => agent.stop());
    await eventually(() =>
      execFileSync("ssh-add", [keys.plain.path], { env: { ...process.env, ...env }, stdio: "ignore" }),
    );
    const rendered = { status: 0, stdout: files["a.yaml"], stderr: "" };
    expect(await fleetsync(["render", url], { env })).toEqual(rendered);
    cpSync(keys.plain.path, join(env.HOME, ".ssh/id_ed25519"));
    const withoutAgent = { ...env, SSH_AUTH_SOCK: join(fixtures.folder, "gone") };
    expect(await fleetsync(["render", url, "--ref", "main"], { env: withoutAgent })).toEqual(rendered);

    for (const [key, value] of Object.entries(env)) vi.stubEnv(key, value);
    await expect(fixtures.read(url, { settings: options.settings })).rejects.toThrow(/there is no SSH key/);
    await expect(fixtures.read(url, { secret: options.secret })).rejects.toThrow(/not pinned/);
  });
});
