import { randomBytes } from "node:crypto";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { compactDecrypt } from "jose";
import { describe, expect, test } from "vitest";
import { deliveryNameOf } from "../../../src/api/delivery.ts";
import { digestOf } from "../../../src/api/json.ts";
import { readClusterInfo } from "../../../src/subscription/fleet/agent/cluster-infos.ts";
import { bundlesOf, openChunk, openRedacted, readChunk, redact } from "../../../src/subscription/fleet/bundle/chunk.ts";
import { Chunker } from "../../../src/subscription/fleet/bundle/chunker.ts";
import {
  importKey,
  newPrivateKey,
  publicKeyOf,
  unwrapKeys,
  wrapKeys,
} from "../../../src/subscription/fleet/bundle/encryption.ts";
import { packObjects, unpackObjects } from "../../../src/subscription/fleet/bundle/object-list.ts";
import { configMap } from "../../support/manifests.ts";

const salt = "salt";
const inFile = (object, file = `${object.metadata.name}.yaml`) => ({ object, origin: { file, line: 1 } });
const sized = (name, kilobytes, letter = "x") => inFile(configMap(name, { text: letter.repeat(kilobytes * 1000) }));
const cut = (manifests, chunkSalt = salt) => new Chunker(chunkSalt).cut(manifests);
const namesOf = (manifests, chunkSalt) => cut(manifests, chunkSalt).map(({ name }) => name);
const secret = (values) => inFile({ apiVersion: "v1", kind: "Secret", metadata: { name: "login" }, ...values });

async function store(manifests) {
  const [chunk] = cut(manifests);
  const parts = await bundlesOf(chunk, "shop/app", salt);
  const read = (from = parts) =>
    readChunk(chunk.name, async (name) => from.find((each) => each.metadata.name === name)?.spec);
  return { ...chunk, parts, read, ciphertext: await read() };
}

describe("cutting", () => {
  const sizes = fc.array(fc.integer({ min: 1, max: 120 }), { minLength: 1, maxLength: 40 });
  const check = (property) => fc.assert(fc.property(sizes, fc.nat(), property), { seed: 1, numRuns: 30 });
  const filesOf = (kilobytes) => kilobytes.map((each, index) => sized(`c${index}`, each));

  test("every object is in one chunk, and a changed file renames only the chunk that it is in", () => {
    check((kilobytes, pick) => {
      const before = filesOf(kilobytes);
      const index = pick % before.length;
      const after = before.with(index, sized(`c${index}`, kilobytes[index], "y"));
      const held = cut(before).flatMap(({ manifests }) => manifests.map((each) => before.indexOf(each)));
      expect(held.sort((a, b) => a - b)).toEqual([...before.keys()]);
      const known = namesOf(before);
      expect(namesOf(after).filter((name) => !known.includes(name))).toHaveLength(1);
    });
  });

  test("a new file replaces at most one chunk, wherever it stands", () => {
    check((kilobytes, pick) => {
      const before = filesOf(kilobytes);
      const after = namesOf(before.toSpliced(pick % before.length, 0, sized("new", 50)));
      expect(namesOf(before).filter((name) => !after.includes(name)).length).toBeLessThanOrEqual(1);
    });
  });

  test("one large file is divided, and a name says nothing without the salt", () => {
    const manifests = filesOf(Array(20).fill(100)).map(({ object }) => inFile(object, "all.yaml"));
    expect(Math.max(...cut(manifests).map((chunk) => chunk.manifests.length))).toBe(2);
    expect(namesOf(manifests, "other").filter((name) => namesOf(manifests).includes(name))).toEqual([]);
  });
});

describe("a stored chunk", () => {
  test("gives its agent every object as it was, with line breaks and large integers", async () => {
    const manifests = [
      inFile(configMap("text", { lines: "a\nb c\r\n\u2028é" })),
      inFile({ ...configMap("large"), spec: { count: 2n ** 63n - 1n, text: "9223372036854775807" } }),
      secret({ stringData: { password: "hunter2" } }),
    ];
    const { ciphertext, key } = await store(manifests);
    expect(await openChunk(ciphertext, key)).toEqual(manifests);
    await expect(openChunk(ciphertext, cut(manifests, "other")[0].key)).rejects.toThrow("decryption");
  });

  test("takes several Bundles for a large object, and is not read in part", async () => {
    const manifests = [inFile(configMap("large", { text: randomBytes(1_000_000).toString("base64") }))];
    const { parts, read, ciphertext, key } = await store(manifests);
    expect(parts).toHaveLength(2);
    expect(await openChunk(ciphertext, key)).toEqual(manifests);
    expect([await read([parts[0]]), await read([parts[1]])]).toEqual([undefined, undefined]);
  });

  test("shows the hub whether a Secret's value has changed, and never the value", async () => {
    const seen = async (values) => {
      const { name, ciphertext } = await store([secret(values)]);
      return (await openRedacted(name, ciphertext, salt))[0].object;
    };
    const annotations = { "kubectl.kubernetes.io/last-applied-configuration": "hunter2" };
    const plain = await seen({ stringData: { password: "hunter2" }, metadata: { name: "login", annotations } });
    expect(JSON.stringify(plain)).not.toMatch(new RegExp(`hunter2|${btoa("hunter2")}`));
    expect((await seen({ data: { password: btoa("hunter2") } })).data).toEqual(plain.data);
    expect((await seen({ stringData: { password: "hunter3" } })).data).not.toEqual(plain.data);
  });
});

test("keys that are encrypted for one agent are of no use to another", async () => {
  const [east, west] = await Promise.all([newPrivateKey(), newPrivateKey()]);
  const keys = cut([sized("a", 200), sized("b", 200)]).map(({ key }) => key);
  const wrapped = await wrapKeys(keys, await importKey(publicKeyOf(east)));
  expect(await unwrapKeys(wrapped, await importKey(east))).toEqual(keys);
  await expect(unwrapKeys(wrapped, await importKey(west))).rejects.toThrow("decryption");
});

describe("session keys", () => {
  const infoOf = (privateKey, readsSessionKeys) =>
    readClusterInfo({ spec: { publicKey: publicKeyOf(privateKey), readsSessionKeys } }, new Map());
  const [first, second] = cut([sized("a", 200), sized("b", 200)]).map(({ key }) => key);

  test("one key agreement serves every Delivery of a cluster, and no other cluster", async () => {
    const [east, west] = await Promise.all([newPrivateKey(), newPrivateKey()]);
    const [info, other] = [infoOf(east, true), infoOf(west, true)];
    const one = await (await info.keyWrapper())([first]);
    const two = await (await info.keyWrapper())([second, first]);
    expect(one.split(" ")[0]).toBe(two.split(" ")[0]);
    expect(await unwrapKeys(one, await importKey(east))).toEqual([first]);
    expect(await unwrapKeys(two, await importKey(east))).toEqual([second, first]);

    const [westSession] = (await (await other.keyWrapper())([first])).split(" ");
    for (const wrapped of [one, `${westSession} ${one.split(" ")[1]}`])
      await expect(unwrapKeys(wrapped, await importKey(west))).rejects.toThrow("decryption");
  });

  test("an agent that does not read them gets one JSON Web Encryption, and no Delivery that has one", async () => {
    const key = await newPrivateKey();
    const [older, newer] = [infoOf(key, undefined), infoOf(key, true)];
    const { plaintext } = await compactDecrypt(await (await older.keyWrapper())([first]), await importKey(key));
    expect(Buffer.from(plaintext).toString("base64url")).toBe(first);
    expect(older.recipient).toBe(digestOf(publicKeyOf(key)));
    expect(older.reads).not.toContain(newer.recipient);
    expect(newer.reads).toContain(older.recipient);
  });
});

describe("a list of objects", () => {
  const refs = Array.from({ length: 10_000 }, (_, index) => ({
    group: "",
    kind: "ConfigMap",
    namespace: "shop",
    name: `c${index}`,
    note: "",
  }));

  test("is whole and small however long, and the same in any order", () => {
    const packed = packObjects(refs);
    expect(new Set(unpackObjects(packed).map(({ name }) => name)).size).toBe(refs.length);
    expect(packed.length).toBeLessThan(50_000);
    expect(packObjects(refs.toReversed())).toBe(packed);
  });

  test.each([
    ["no gzip", "text"],
    ["no list", gzipSync('{"a":1}').toString("base64")],
    ["too large when unpacked", gzipSync(`[${" ".repeat(17 * 2 ** 20)}]`).toString("base64")],
  ])("is refused if it is %s", (_title, packed) => {
    expect(() => unpackObjects(packed)).toThrow();
  });
});

test("format 1 keeps its names and keys, and what was stored in it opens", async () => {
  const manifests = [secret({ stringData: { password: "hunter2" } })];
  const stored =
    "eyJhbGciOiJkaXIiLCJlbmMiOiJBMjU2R0NNIn0..7Yqjt9D_G4lrNKyb.TxnAm0HNUd_s7woN_y9v2_WfQwjyk4dJNvwvLyZvb1xuZgJ9iZSijc0Ty7HI7MvygkUiHksBLPS9dd3lGrHQJLTktyzrP-lnANxolcbWt60ez9fp-ddkbJRpMdd7qeXHk94V2ywog_RZ_mrXubBbINf9nGjh0cPh0QSyZOef5yKY6loXI0_N9yhWjC4Q0v11EyxKsK4maEaW0D-p_-cov0Rfx48.Ha-ilNkp3D4tTwAM41FTKA eyJhbGciOiJkaXIiLCJlbmMiOiJBMjU2R0NNIn0..Zfz9mIv74iO_JG2b.TNW4X8lwYYMwgV6MJ3Q5Kzq0afviWYcClDHKQG1uXL5W-N_5QdAhezbx9zU_QS3QZYFvFc5pkEpQwq1Tc9AfwWuVggGHDGwaqb4I2Lt0onUq64JXcAtHKiBqnFthHVHUt_j-cFL4KmnjEyruRTQTw3tdKrhE88ZP4vgTy6yjzVKfi-353cIp5_7Dr7y3cmwt_da4HNkCX8WybBDj_6mPsUzzaDgL7DLSu-coA7Io9Q.FOSNMNxbcOH6izkjt0mpYQ";
  const [{ name, key }] = cut(manifests);
  expect([name, deliveryNameOf("shop/app")]).toEqual(["c72756ea903834cecec704c8eea8e361", "shop-app-1e59975d"]);
  expect(await openChunk(stored, key)).toEqual(manifests);
  expect(await openRedacted(name, stored, salt)).toEqual([redact(manifests[0], salt)]);
  expect(unpackObjects("H4sIAAAAAAAAA4uOVkosKChW0lFySS3Iya/MTc0rUdJRKs7IL1DSUSpPTYJy9PNzUpRiYwF+/ESiLwAAAA==")).toEqual(
    [{ group: "apps", kind: "Deployment", namespace: "shop", name: "web", note: "shop/old" }],
  );
});
