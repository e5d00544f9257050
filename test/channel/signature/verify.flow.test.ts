import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { render } from "../../../src/library/index.ts";
import { channel, configMap, subscription, yaml } from "../../support/manifests.ts";
import { writeFiles } from "../../support/registry.ts";
import { filesOf, latest, nothingInUse, speakVersion0, useFixtures } from "../support/fixtures.ts";
import { gnupg, sshSigner } from "../support/signers.ts";
import { namesIn, trackers } from "../support/tracking.ts";

const fixtures = useFixtures();
const signers = {};
let pgp;
let keys;

beforeAll(() => {
  pgp = gnupg(fixtures.folder);
  signers.pgp = { trusted: pgp.signer("ann"), stranger: pgp.signer("eve") };
  signers.ssh = { trusted: sshSigner(fixtures.folder, "ann"), stranger: sshSigner(fixtures.folder, "eve") };
  keys = { "ann.asc": signers.pgp.trusted.public, "ann.pub": signers.ssh.trusted.public };
});
afterAll(() => pgp?.stop());

const refused = (reading, message) =>
  expect(reading).rejects.toMatchObject({ reason: "VerificationFailed", message: expect.stringMatching(message) });

/** Writes a copy of an object with a change, and points a ref at it. */
async function alter(repository, type, ref, change) {
  const original = execFileSync("git", ["cat-file", type, ref], { cwd: repository.path }).toString();
  const file = join(fixtures.folder, "object");
  writeFileSync(file, change(original));
  await repository.git("update-ref", ref, await repository.git("hash-object", "-w", "-t", type, file));
}

describe.each(["pgp", "ssh"])("%s", (format) => {
  test("a commit opens only if a trusted key signed exactly that", async () => {
    const { trusted, stranger } = signers[format];
    const repository = await fixtures.repository({ a: "unsigned" });
    const source = await fixtures.source(repository.url, { keys });
    await refused(latest(source), /commit \w{10} is not signed; sign the commit/);
    stranger.commit(repository, { a: "stranger" });
    await refused(
      latest(source),
      format === "pgp" ? stranger.fingerprint.slice(-16) : /SSH key SHA256:\S+, which is not allowed/,
    );
    trusted.commit(repository, { a: "good" });
    expect(await latest(source)).toEqual({ a: "good" });

    const before = fixtures.git.requests.length;
    await latest(source);
    expect(fixtures.git.requests.slice(before).map(({ type }) => type)).toEqual(["refs"]);

    const otherTree = await repository.git("rev-parse", "HEAD~1^{tree}");
    await alter(repository, "commit", "refs/heads/main", (text) => text.replace(/^tree \w+/, `tree ${otherTree}`));
    await refused(latest(source), /signature that is not valid/);
  });

  test("a message in Latin-1 with CRLF, which quotes a signature, still verifies", async () => {
    const repository = await fixtures.repository();
    const message = join(fixtures.folder, "message");
    writeFileSync(message, Buffer.from("Caf\xe9\r\n\ngpgsig -----BEGIN PGP SIGNATURE-----\n x\n\n\n", "latin1"));
    await repository.git("config", "i18n.commitEncoding", "ISO-8859-1");
    signers[format].trusted.commit(repository, { a: "1" }, "--cleanup=verbatim", "-F", message);
    expect(await fixtures.read(repository.url, { keys })).toEqual({ a: "1" });
  });

  test.each(["version 2", "version 0", "a local path"])("a signed tag vouches for its commit, by %s", async (way) => {
    const { trusted, stranger } = signers[format];
    const repository = await fixtures.repository({ a: "1" });
    if (way === "version 0") fixtures.git.intercept = speakVersion0;
    const pathname = way === "a local path" ? repository.path : repository.url;
    const source = await fixtures.source(pathname, { keys, localRoots: [fixtures.folder] });
    const selector = { semver: "1.x" };
    await repository.git("tag", "-a", "-m", "Unsigned", "zz");
    stranger.tag(repository, "v1.0.0");
    await refused(latest(source, selector), /is not signed; its tag v1.0.0 is signed by .*; its tag zz is not signed/);
    const { digest } = await source.check();
    trusted.tag(repository, "v1.0.0");
    expect((await source.check()).digest).not.toBe(digest);
    expect(await latest(source, selector)).toEqual({ a: "1" });

    const second = await repository.commit({ a: "2" });
    await refused(latest(source), /is not signed/);
    await alter(repository, "tag", "refs/tags/v1.0.0", (text) => text.replace(repository.first, second));
    await refused(latest(source, selector), /its tag v1.0.0 has an? \w+ signature that is not valid/);
  });
});

test("a branch's polls list tags only once a commit has needed one, and then notice a new one", async () => {
  const repository = await fixtures.repository();
  const source = await fixtures.source(repository.url, { keys });
  const check = () => source.check([{ branch: "main" }]);
  const read = async () => filesOf(await source.open((await check()).resolve({ branch: "main" }), nothingInUse));
  signers.ssh.trusted.commit(repository, { a: "signed" });
  expect(await read()).toEqual({ a: "signed" });
  expect((await check()).covers({ semver: "*" })).toBe(false);

  await repository.commit({ a: "tagged" });
  signers.ssh.trusted.tag(repository, "v1");
  expect(await read()).toEqual({ a: "tagged" });
  await repository.commit({ a: "tagged later" });
  await refused(read(), /is not signed/);
  const { digest } = await check();
  signers.ssh.trusted.tag(repository, "v2");
  expect((await check()).digest).not.toBe(digest);
  expect(await read()).toEqual({ a: "tagged later" });
});

test("a signed tag does not count under another name", async () => {
  const repository = await fixtures.repository({ a: "1" });
  signers.ssh.trusted.tag(repository, "v1.0.0-rc.1");
  await repository.git("update-ref", "refs/tags/v1.0.0", "refs/tags/v1.0.0-rc.1");
  await repository.git("tag", "--delete", "v1.0.0-rc.1");
  await refused(fixtures.read(repository.url, { keys }, { tag: "v1.0.0" }), /made for another name/);
});

test("after a restart, a commit that a tag vouched for opens with no request, and an unsigned one does not", async () => {
  const repository = await fixtures.repository({ a: "1" });
  signers.pgp.trusted.tag(repository, "stable");
  const source = await fixtures.source(repository.url, { keys });
  await latest(source, { tag: "stable" });
  const unsigned = await repository.commit({ a: "2" });
  await repository.git("tag", "--force", "stable");
  await refused(latest(source, { tag: "stable" }), /is not signed/);

  const restarted = await fixtures.source(repository.url, { keys });
  const before = fixtures.git.requests.length;
  expect(await filesOf(await restarted.open(repository.first, nothingInUse))).toEqual({ a: "1" });
  expect(fixtures.git.requests).toHaveLength(before);
  await refused(restarted.open(unsigned, nothingInUse), /is not signed/);
});

test("RSA, ECDSA, subkeys, and several keys in one entry with CRLF all work", async () => {
  const repository = await fixtures.repository();
  const all = [
    pgp.signer("rsa", { algorithm: "rsa2048" }),
    pgp.signer("subkey", { subkey: true }),
    sshSigner(fixtures.folder, "rsa", "-t", "rsa", "-b", "2048"),
    sshSigner(fixtures.folder, "ecdsa", "-t", "ecdsa"),
  ];
  const team = `\ufeff${all
    .map((signer) => `${signer.public}\n# A comment\n`)
    .join("")
    .replaceAll("\n", "\r\n")}`;
  const source = await fixtures.source(repository.url, { keys: { team } });
  for (const [index, signer] of all.entries()) {
    signer.commit(repository, { a: `${index}` });
    expect(await latest(source)).toEqual({ a: `${index}` });
  }
});

test.each([
  ['ann@example.com,*@example.org namespaces="git"', true],
  ['ann@example.com namespaces="file"', false],
  ['ann@example.com valid-before="20200101"', false],
])("the allowed signer %s: %s", async (start, isAccepted) => {
  const repository = await fixtures.repository();
  signers.ssh.trusted.commit(repository, { a: "1" });
  const reading = fixtures.read(repository.url, { keys: { allowed: `${start} ${signers.ssh.trusted.public} laptop` } });
  await (isAccepted ? expect(reading).resolves.toEqual({ a: "1" }) : refused(reading, /not allowed/));
});

test("a PGP key that has expired or been revoked signs nothing", async () => {
  const repository = await fixtures.repository();
  const signer = pgp.signer("leaver", { expires: "1d" });
  signer.commit(repository, { a: "1" });
  const read = (entries) => fixtures.read(repository.url, { keys: entries });
  expect(await read({ old: signer.public })).toEqual({ a: "1" });

  const certificate = join(pgp.home, "openpgp-revocs.d", `${signer.fingerprint}.rev`);
  writeFileSync(certificate, readFileSync(certificate, "utf8").replace(":-----BEGIN", "-----BEGIN"));
  pgp.gpg("--import", certificate);
  await refused(read({ old: signer.public, revoked: pgp.gpg("--armor", "--export", signer.fingerprint) }), /revoked/);

  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 3 * 86_400_000 });
  onTestFinished(() => void vi.useRealTimers());
  await refused(read({ old: signer.public }), /expired/);
});

test.each([
  [{}, /holds no keys/],
  [{ a: "# Keys\nssh-ed25519 short" }, /"a" of the Secret keys has no public key on line 2/],
  [{ a: "-----BEGIN OPENSSH PRIVATE KEY-----" }, /is a private key/],
  [{ a: "-----BEGIN PGP PUBLIC KEY BLOCK-----\n\nAAAA\n-----END PGP PUBLIC KEY BLOCK-----" }, /damaged PGP key/],
])("the keys %j make the Channel invalid", async (entries, why) => {
  await expect(fixtures.route(fixtures.git.url, { keys: entries })).rejects.toMatchObject({
    reason: "InvalidChannel",
    message: expect.stringMatching(why),
  });
});

test("what cannot be verified is refused", async () => {
  await expect(fixtures.route(fixtures.git.url, { keys, type: "HelmRepo" })).rejects.toThrow(/only on a Git Channel/);
  const folder = writeFiles(fixtures.folder, { a: "1" });
  await refused(fixtures.read(folder, { keys, localRoots: [folder] }), /plain folder/);
  const repository = await fixtures.repository();
  signers.ssh.trusted.commit(repository, { a: "1" });
  vi.stubEnv("PATH", "");
  const reading = fixtures.read(repository.path, { keys, localRoots: [fixtures.folder] });
  await expect(reading).rejects.toMatchObject({ reason: "ToolsMissing" });
});

test("render verifies a URL, and a local repository's commit in place of its working files", async () => {
  const repository = await fixtures.repository({ "a.yaml": yaml(configMap("unsigned")) });
  const verify = join(writeFiles(fixtures.folder, keys), "ann.asc");
  await refused(render(repository.url, { verify }), /is not signed/);
  signers.pgp.trusted.commit(repository, { "a.yaml": yaml(configMap("signed")) });
  repository.write({ "a.yaml": yaml(configMap("edited")) });
  expect((await render(repository.path, { verify })).manifests[0].object.metadata.name).toBe("signed");
  await expect(render(join(repository.path, "a.yaml"), { verify })).rejects.toThrow(/--verify needs a Git/);
});

test("a Subscription that is already rendered is checked when verify is added, and its mirror must verify too", async () => {
  const repository = await fixtures.repository({ "a.yaml": yaml(configMap("a")) });
  const channels = { source: channel("source", repository.url), mirror: channel("mirror", repository.url) };
  const tracker = trackers(fixtures.cacheDir, channels, { keys })();
  const app = subscription("app", "source");
  expect(namesIn((await tracker.read(app)).rendered)).toEqual(["a"]);
  channels.source.metadata.annotations = { "fleetsync.io/verify": "keys" };
  expect(await tracker.read(app)).toEqual({
    revision: repository.first,
    problem: expect.objectContaining({ reason: "VerificationFailed" }),
  });
  signers.pgp.trusted.tag(repository, "v1");
  expect(namesIn((await tracker.read(app)).rendered)).toEqual(["a"]);
  const mirrored = subscription("app", "source", { spec: { secondaryChannel: "mirror" } });
  expect((await tracker.read(mirrored)).problem.message).toContain("must name a Channel with fleetsync.io/verify");
});
