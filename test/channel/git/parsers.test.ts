import { execFileSync } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { deflateSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseCommit } from "../../../src/channel/git/commit.ts";
import { applyDelta } from "../../../src/channel/git/delta.ts";
import { gitLimits } from "../../../src/channel/git/limits.ts";
import { objectId } from "../../../src/channel/git/objects.ts";
import { encodePack, PackFile } from "../../../src/channel/git/pack-file.ts";
import { PackSet } from "../../../src/channel/git/pack-set.ts";
import { decodePackets, delimiter, encodePackets, flush } from "../../../src/channel/git/packets.ts";
import { parseTree } from "../../../src/channel/git/tree.ts";
import { readAll } from "../../../src/channel/network/limits.ts";
import { gitEnvironment } from "../../../src/sandbox/repository.ts";
import { lower, useFixtures } from "../support/fixtures.ts";

const fixtures = useFixtures();
const seeded = { seed: 4, numRuns: 200 };
const bytes = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(typeof part === "number" ? [part] : part)));
const varint = (value) => (value < 128 ? [value] : [0x80 | (value % 128), ...varint(Math.floor(value / 128))]);

describe("packets", () => {
  const decode = async (...chunks) => {
    const packets = [];
    for await (const packet of decodePackets(chunks.map((chunk) => Buffer.from(chunk))))
      packets.push(typeof packet === "symbol" ? packet : packet.toString());
    return packets;
  };

  test("survive any division into chunks", async () => {
    const line = fc.oneof(
      fc.string({ unit: "grapheme" }).map((text) => `x${text}`),
      fc.constantFrom(flush, delimiter),
    );
    const property = fc.asyncProperty(fc.array(line), fc.integer({ min: 1, max: 9 }), async (lines, size) => {
      const whole = encodePackets(lines);
      const chunks = Array.from({ length: whole.length }, (_, at) => whole.subarray(at * size, (at + 1) * size));
      expect(await decode(...chunks)).toEqual(lines.map((each) => (typeof each === "string" ? `${each}\n` : each)));
    });
    await fc.assert(property, seeded);
  });

  test.each([
    ["<html>", /not in Git's protocol/],
    ["0003", /not in Git's protocol/],
    ["000", /cut short/],
    ["0009abc", /cut short/],
    ["000eERR no way", /the server says: no way/],
  ])("%s is refused", (text, why) => expect(decode(text)).rejects.toThrow(why));
});

describe("deltas", () => {
  test("build what their instructions say, and no shorter one is accepted", () => {
    const base = Buffer.from(Array.from({ length: 600 }, (_, index) => (index * 7) % 251));
    const copy = fc.tuple(fc.nat(300), fc.integer({ min: 1, max: 255 })).map(([at, length]) => ({
      code: bytes(0x93, at & 255, at >> 8, length),
      gives: base.subarray(at, at + length),
    }));
    const insert = fc
      .uint8Array({ minLength: 1, maxLength: 127 })
      .map((gives) => ({ code: bytes(gives.length, gives), gives }));
    const property = fc.property(fc.array(fc.oneof(copy, insert)), fc.nat(), (steps, cut) => {
      const expected = bytes(...steps.map(({ gives }) => gives));
      const delta = bytes(varint(base.length), varint(expected.length), ...steps.map(({ code }) => code));
      expect(applyDelta(base, delta).equals(expected)).toBe(true);
      expect(() => applyDelta(base, delta.subarray(0, cut % delta.length))).toThrow(/damaged/);
    });
    fc.assert(property, seeded);
  });

  test("a copy with no length is one of 64 KiB", () => {
    const base = Buffer.alloc(0x10000, "ab");
    expect(applyDelta(base, bytes(varint(0x10000), varint(0x10000), 0x80)).equals(base)).toBe(true);
  });

  test.each([
    ["another base", bytes(4, 1, 1, "x"), /does not fit/],
    ["a copy past the base", bytes(3, 4, 0x90, 4), /malformed/],
    ["more than it announces", bytes(3, 1, 2, "xy"), /malformed/],
    ["the reserved instruction", bytes(3, 1, 0), /malformed/],
    ["a huge result", bytes(3, varint(2 ** 40)), /larger than 32 MiB/],
    ["an endless size", bytes(3, Buffer.alloc(200, 0x80), 0), /larger than/],
  ])("%s is refused", (_name, delta, why) => expect(() => applyDelta(bytes("abc"), delta)).toThrow(why));
});

describe("trees", () => {
  const tree = (...entries) => ({
    type: "tree",
    data: bytes(...entries.map((text) => bytes(text, 0, Buffer.alloc(20)))),
  });

  test("modes become types, and odd names are kept", () => {
    const { entries } = parseTree(tree("100755 a\\b c", "40000 é", "120000 l", "160000 m"));
    expect(entries.map(({ name, type }) => `${name} ${type}`)).toEqual([
      "a\\b c file",
      "é folder",
      "l symlink",
      "m submodule",
    ]);
  });

  test.each([["40000 .."], ["100644 a/b"], ["100644 "], ["100644 a", "40000 a"], ["nospace"]])(
    "%s is refused",
    (...entries) => expect(() => parseTree(tree(...entries))).toThrow(/damaged/),
  );

  test("an earlier version changes nothing in the result, and lends its entries", () => {
    const outcome = (object, earlier) => {
      try {
        return parseTree(object, earlier);
      } catch (error) {
        return error.message.split(":")[0];
      }
    };
    // Names that end like an entry's mode try to put an earlier entry's bytes inside a later one.
    const entry = fc.tuple(fc.constantFrom("100644", "40000"), fc.constantFrom("a", "b", "c", "dd", "e 40000 a", "f"));
    const texts = (entries) => entries.map((parts) => parts.join(" "));
    const before = fc.uniqueArray(entry, { selector: ([, name]) => name }).map(texts);
    const edit = fc.tuple(fc.nat(6), fc.nat(2), fc.array(entry, { maxLength: 2 }).map(texts));
    const property = fc.property(before, edit, (entries, [at, removed, added]) => {
      const later = tree(...entries.toSpliced(at, removed, ...added));
      expect(outcome(later, parseTree(tree(...entries)))).toEqual(outcome(later));
    });
    fc.assert(property, { ...seeded, numRuns: 2000 });

    const earlier = parseTree(tree("100644 a", "100644 b", "100644 c"));
    const { entries } = parseTree(tree("100644 a", "40000 b", "100644 c"), earlier);
    expect(entries.map((each) => earlier.entries.includes(each))).toEqual([true, false, true]);
  });
});

describe("commits", () => {
  const [tree, parent] = ["1", "2"].map((digit) => digit.repeat(40));
  const people = "author Zo\u00eb B <z@example.com> 1 +0000\ncommitter C <c@example.com> 7 -0100";
  const headers = `tree ${tree}\nparent ${parent}\n${people}\ngpgsig -----\n \n abc\n -----`;

  test.each([
    ["Fix it\n\nBecause.\n", "Fix it"],
    ["Two\r\nlines\r\n\r\nBody", "Two lines"],
    ["\u001b[31mred", "[31mred"],
    [`Quote\n\nparent ${tree}\n`, "Quote"],
    ["", undefined],
  ])("the message %j gives one clean line, and no header", (message, subject) => {
    const commit = parseCommit("id", { type: "commit", data: Buffer.from(`${headers}\n\n${message}`) });
    expect(commit).toMatchObject({
      root: { id: tree },
      parents: [parent],
      committedAt: 7,
      subject,
      author: "Zo\u00eb B",
    });
  });
});

describe("packs", () => {
  const blob = (text) => ({ type: "blob", data: Buffer.from(text) });
  const sealed = (body) => bytes(body, createHash("sha1").update(body).digest());
  const pack = (entries, count = entries.length) => sealed(bytes("PACK", 0, 0, 0, 2, 0, 0, 0, count, ...entries));
  const whole = (text) => bytes(0x30 | text.length, deflateSync(text));
  const appending = (base, letter) => {
    const delta = bytes(base.length, base.length + 1, 0x90, base.length, 1, letter);
    return bytes(0x70 | delta.length, Buffer.from(objectId(blob(base)), "hex"), deflateSync(delta));
  };

  /** The objects of the given ids, once the packs have been indexed in turn. */
  async function unpack(packs, ids = []) {
    const set = new PackSet();
    const files = packs.map((content) => {
      const path = join(fixtures.folder, randomUUID());
      writeFileSync(path, content);
      return new PackFile(path);
    });
    try {
      for (const file of files) await set.add(file);
      return ids.map((id) => set.read(id));
    } finally {
      for (const file of files) file.close();
    }
  }

  test.each([[["--delta-base-offset"]], [[]]])(
    "every object that git pack-objects %j writes is read",
    async (flags) => {
      const repository = await fixtures.repository();
      const lines = Array.from({ length: 400 }, (_, index) => `line ${index * 7919}`);
      for (let round = 0; round < 6; round++)
        await repository.commit({ "d/a": lines.toSpliced(round * 50, 1).join("\n"), empty: "" });
      const options = { cwd: repository.path, env: gitEnvironment(), input: "HEAD\n" };
      const content = execFileSync("git", ["pack-objects", "-q", "--revs", "--stdout", ...flags], options);
      const ids = (await repository.git("rev-list", "--objects", "HEAD")).split("\n").map((line) => line.slice(0, 40));
      expect((await unpack([content], ids)).map(objectId)).toEqual(ids);
    },
  );

  test("what we write is read back, and Git accepts it", async () => {
    const written = async (objects) => {
      const byId = new Map(objects.map((object) => [objectId(object), object]));
      return readAll(encodePack([...byId.keys()], (id) => byId.get(id)));
    };
    const property = fc.asyncProperty(fc.array(fc.uint8Array({ maxLength: 3000, size: "max" })), async (contents) => {
      const ids = contents.map(blob).map(objectId);
      expect((await unpack([await written(contents.map(blob))], ids)).map(objectId)).toEqual(ids);
    });
    await fc.assert(property, { ...seeded, numRuns: 30 });

    const repository = await fixtures.repository();
    const large = blob("x".repeat(400_000));
    const options = { cwd: repository.path, env: gitEnvironment(), input: await written([large, blob("")]) };
    execFileSync("git", ["index-pack", "--strict", "--stdin"], options);
    expect(await repository.git("cat-file", "-s", objectId(large))).toBe("400000");
  });

  test("a delta's base may come after it, or in an earlier pack", async () => {
    const packs = [pack([appending("ab", "c"), appending("a", "b"), whole("a")]), pack([appending("abc", "d")])];
    expect(await unpack(packs, [objectId(blob("abcd"))])).toEqual([blob("abcd")]);
  });

  test("a file that is too large, and a delta with no base or too large a result, are passed over", async () => {
    lower(gitLimits, { objectBytes: 6 });
    const entries = [
      whole("too long"),
      appending("absent", "x"),
      whole("abcdef"),
      appending("abcdef", "g"),
      whole("z"),
    ];
    expect(await unpack([pack(entries)], [objectId(blob("z"))])).toEqual([blob("z")]);
    for (const text of ["too long", "abcdefg"])
      await expect(unpack([pack(entries)], [objectId(blob(text))])).rejects.toThrow(/is missing/);
  });

  test("a pack cut at any length is refused, even with a fresh checksum", async () => {
    const content = pack([whole("a"), appending("a", "b")]);
    for (let length = 0; length < content.length; length++) {
      await expect(unpack([content.subarray(0, length)])).rejects.toThrow(/damaged/);
      if (length < content.length - 20)
        await expect(unpack([sealed(content.subarray(0, length))])).rejects.toThrow(/damaged/);
    }
  });

  test("noise behind a good checksum is a stated problem, never a crash", async () => {
    const property = fc.asyncProperty(fc.uint8Array({ minLength: 1, maxLength: 80 }), async (noise) => {
      await expect(unpack([pack([whole("a"), noise])])).rejects.toMatchObject({ name: "Problem" });
    });
    await fc.assert(property, seeded);
  });

  test.each([
    ["more entries than announced", pack([whole("a"), whole("b")], 1), {}, /length is wrong/],
    ["a wrong size", pack([bytes(0x31, deflateSync("long"))]), {}, /cannot be unpacked/],
    ["a base before the pack", pack([bytes(0x61, 100, deflateSync("x"))]), {}, /outside the pack/],
    ["an unknown type", pack([bytes(0x51, deflateSync("x"))]), {}, /unknown type/],
    ["too many objects", pack([whole("a"), whole("b")]), { objects: 1 }, /more than 1 files/],
    ["too large a folder", pack([bytes(0x23, deflateSync("abc"))]), { objectBytes: 2 }, /object is larger/],
    ["a large file of a wrong size", pack([bytes(0x33, deflateSync("long"))]), { objectBytes: 2 }, /cannot be unp/],
    ["too much in all", pack([whole("abc"), whole("def")]), { unpackedBytes: 5 }, /unpacks to more/],
  ])("%s is refused", async (_name, content, limits, why) => {
    lower(gitLimits, limits);
    await expect(unpack([content])).rejects.toThrow(why);
  });
});
