import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { parseCommit } from "../../../src/channel/git/commit.ts";
import { applyDelta } from "../../../src/channel/git/delta.ts";
import { parseGitmodules } from "../../../src/channel/git/gitmodules.ts";
import { KnownHost } from "../../../src/channel/git/known-hosts.ts";
import { objectId } from "../../../src/channel/git/objects.ts";
import { PackFile } from "../../../src/channel/git/pack-file.ts";
import { PackSet } from "../../../src/channel/git/pack-set.ts";
import { UploadPackClient } from "../../../src/channel/git/protocol.ts";
import { parseTree } from "../../../src/channel/git/tree.ts";
import { readAll } from "../../../src/channel/network/limits.ts";
import { gitEnvironment } from "../../../src/sandbox/repository.ts";
import { useFixtures } from "../support/fixtures.ts";

/** What real Git writes, damaged at random, must give a sound result or a stated error. */

const fixtures = useFixtures();
const seeds = (process.env.FLEETSYNC_SEEDS ?? "1").split(",").map(Number);

let repository;
let head;
const git = (args, input, env) =>
  execFileSync("git", args, { cwd: repository.path, env: { ...gitEnvironment(), ...env }, input, stdio: "pipe" });

beforeAll(async () => {
  repository = await fixtures.repository();
  const lines = Array.from({ length: 30 }, (_, index) => `line ${index * 7919}`);
  for (let round = 0; round < 3; round++)
    await repository.commit({ "d/a": lines.toSpliced(round, 1).join("\n"), b: "" });
  await repository.git("tag", "-a", "-m", "one", "v1");
  head = git(["rev-parse", "HEAD"]).toString().trim();
});

const piece = fc.oneof(
  fc.uint8Array({ maxLength: 3 }),
  fc.constantFrom("0000", "0001", "0004", "0005", "\0", "\n", " ", "^{}", "=", ":", "/", "..", '"', "\\"),
);
/** Most edits keep the length, and so get past the framing. */
const damage = fc.array(fc.tuple(fc.noBias(fc.nat()), piece, fc.option(fc.nat(60), { freq: 2 })), {
  minLength: 1,
  maxLength: 2,
});

function damaged(original, edits) {
  return edits.reduce((bytes, [place, added, removed]) => {
    const at = place % (bytes.length + 1);
    return Buffer.concat([bytes.subarray(0, at), Buffer.from(added), bytes.subarray(at + (removed ?? added.length))]);
  }, original);
}

/** `attempt` throws what the parser throws, and returns a check of what it accepted. Both must happen at times. */
async function survives(original, numRuns, attempt) {
  const seen = { accepted: 0, refused: 0 };
  const property = fc.asyncProperty(damage, async (edits) => {
    let check;
    try {
      check = await attempt(damaged(original, edits));
    } catch (error) {
      expect(error.message).toMatch(
        /^(the Git data is damaged|the server says|a Git object is larger|the commit unpacks|the commit has more|it has no commit)/,
      );
      seen.refused++;
      return;
    }
    check();
    seen.accepted++;
  });
  for (const seed of seeds) await fc.assert(property, { seed, numRuns });
  expect(Math.min(seen.accepted, seen.refused)).toBeGreaterThan(0);
}

const uploadPack = (version, input, ...flags) =>
  git(["upload-pack", "--stateless-rpc", ...flags, "."], input, { GIT_PROTOCOL: `version=${version}` });
const greeting = (version) =>
  Buffer.concat([Buffer.from("001e# service=git-upload-pack\n0000"), uploadPack(version, "", "--advertise-refs")]);

function clientOf(advertisement, answer) {
  async function* once(bytes) {
    yield bytes;
  }
  return new UploadPackClient({
    advertisement: () => once(advertisement),
    exchange: (request) => once(answer(request)),
  });
}

const soundRefs =
  ({ refs, tagObjects }) =>
  () => {
    for (const [name, id] of [...refs, ...tagObjects])
      expect([typeof name, id]).toEqual(["string", expect.stringMatching(/^[0-9a-f]{40}$/)]);
  };

async function realAnswer(version, ask) {
  let answer;
  await ask(clientOf(greeting(version), (request) => (answer = uploadPack(version, request))));
  return answer;
}

test.each([0, 2])("a damaged advertisement of protocol %i", async (version) => {
  const refList = await realAnswer(2, (client) => client.listRefs());
  await survives(greeting(version), 600, async (bytes) => soundRefs(await clientOf(bytes, () => refList).listRefs()));
});

test("a damaged ref list", async () => {
  const hello = greeting(2);
  const refList = await realAnswer(2, (client) => client.listRefs());
  await survives(refList, 500, async (bytes) => soundRefs(await clientOf(hello, () => bytes).listRefs()));
});

/** The commits of a pack. Each object that it offers must be what its id says. */
async function commitsOf(content, ids = []) {
  const path = join(fixtures.folder, "fuzzed.pack");
  writeFileSync(path, content);
  const file = new PackFile(path);
  try {
    const set = new PackSet();
    await set.add(file);
    const held = ids.filter((id) => set.has(id));
    return { commits: set.commits, held, hashes: held.map((id) => objectId(set.read(id))) };
  } finally {
    file.close();
  }
}

test.each([0, 2])("a damaged answer to a fetch of protocol %i gives the commit or nothing", async (version) => {
  const fetch = async (client) => readAll((await client.packsFor(head, []).next()).value);
  const hello = greeting(version);
  await survives(await realAnswer(version, fetch), 200, async (bytes) => {
    const { commits } = await commitsOf(await fetch(clientOf(hello, () => bytes)));
    return () => expect(commits).toEqual([head]);
  });
});

test.each([[["--delta-base-offset"]], [[]]])("a damaged pack %j behind a good checksum", async (flags) => {
  const ids = git(["rev-list", "--objects", "HEAD"])
    .toString()
    .match(/^\w{40}/gm);
  const body = git(["pack-objects", "-q", "--revs", "--stdout", ...flags], "HEAD\n").subarray(0, -20);
  await survives(body, 200, async (bytes) => {
    const { held, hashes } = await commitsOf(Buffer.concat([bytes, createHash("sha1").update(bytes).digest()]), ids);
    return () => expect(hashes).toEqual(held);
  });
});

test("a damaged delta gives only bytes of its base and its own", () => {
  const base = Buffer.alloc(100, "base");
  return survives(Buffer.from("\x64\x1f\x91\x05\x14\x03new\x90\x08", "latin1"), 2000, (delta) => {
    const result = applyDelta(base, delta);
    return () => expect(result.every((byte) => base.includes(byte) || delta.includes(byte))).toBe(true);
  });
});

test("a damaged tree names nothing outside itself", () =>
  survives(git(["cat-file", "tree", "HEAD^{tree}"]), 2000, (data) => {
    const { entries } = parseTree({ type: "tree", data });
    return () => expect(entries.filter(({ name, id }) => /^\.{0,2}$|[/\0]/.test(name) || id.length !== 40)).toEqual([]);
  }));

test("a damaged commit", () =>
  survives(git(["cat-file", "commit", "HEAD"]), 500, (data) => {
    const { root, committedAt } = parseCommit(head, { type: "commit", data });
    const read = `${root.id} ${committedAt}`;
    return () => expect(read).toMatch(/^[0-9a-f]{40} (\d+|undefined)$/);
  }));

test("damaged .gitmodules and known_hosts files are read without an error, and pin no other key", () => {
  const modules = Buffer.from('[submodule "a"]\n\tpath = "a b" # c\n\turl = ../a.git\n[core]\nurl = x\n');
  const hosts = Buffer.from(
    `git.*,!git.test ssh-ed25519 ${btoa("\0\0\0\x03key-one")}\n@revoked * t ${btoa("two")}\n|1|c2FsdA==|aGFzaA== t AAAA`,
  );
  const property = fc.property(damage, (edits) => {
    expect(parseGitmodules(damaged(modules, edits).toString()).size).toBeLessThanOrEqual(1);
    const host = new KnownHost(damaged(hosts, edits).toString(), "git.example", 22);
    expect(host.keyTypes.length).toBeLessThanOrEqual(3);
    expect(host.hostKeyError(Buffer.from("a stranger's key"), "known_hosts")).toMatch(/^its host key/);
  });
  for (const seed of seeds) fc.assert(property, { seed, numRuns: 500 });
});
