import { RecentlyUsed } from "../../api/collections.ts";
import { annotations } from "../../api/keys.ts";
import { Problem } from "../../api/problem.ts";
import { firstFew, shortRevision } from "../../api/text.ts";
import { Semaphore } from "../../kube/concurrency.ts";
import type { SigningKeys } from "../access.ts";
import { FileCache } from "../archive/file-cache.ts";
import { sha256 } from "../archive/memory-tree.ts";
import type { AnnotatedTag, InUse, Snapshot } from "../source.ts";
import { pgpFault } from "./pgp.ts";
import { type Signed, splitCommit, splitTag, subjectOfTag } from "./signed-object.ts";
import { sshFault } from "./ssh.ts";

const verdictsKept = 256;
/** Each costs a request. */
const tagsPerCommit = 16;

export interface TagReader {
  tagsAt(commit: string): Promise<readonly AnnotatedTag[]>;
  read(id: string): Promise<Buffer>;
}

/** Accepts a commit that one of the keys has signed, or that a tag signed by one of them names. */
export class Verifier {
  /** The tags that vouched for commits, so that the last good revision opens after its tag has moved. */
  readonly proofs: FileCache;
  readonly #keys: SigningKeys;
  readonly #tags: TagReader;
  readonly #lock = new Semaphore(1);
  readonly #accepted = new RecentlyUsed<string, true>(verdictsKept, () => 1);
  /** By the hash of the signed object, since every Subscription of a repository asks about the same ones. */
  readonly #verdicts = new RecentlyUsed<string, { fault?: string }>(verdictsKept, () => 1);

  constructor(keys: SigningKeys, tags: TagReader, cacheFolder: string) {
    this.#keys = keys;
    this.#tags = tags;
    this.proofs = new FileCache(cacheFolder);
  }

  /** Throws a Problem unless the commit is accepted. */
  async check(commit: string, snapshot: Snapshot, inUse: InUse): Promise<void> {
    const commitObject = snapshot.commit?.bytes;
    if (!commitObject)
      throw new Problem(
        "VerificationFailed",
        `a plain folder has no signatures; name a repository, or remove ${annotations.verify}`,
      );
    if (this.#accepted.get(commit)) return;
    await this.#lock.run(async () => {
      const faults = this.#accepted.get(commit) ? [] : await this.#faultsOf(commit, commitObject, inUse);
      if (faults.length === 0) return this.#accepted.set(commit, true);
      const remedy = "sign the commit or a tag of it with a trusted key, or add the signer's key";
      throw new Problem("VerificationFailed", `${firstFew(faults)}; ${remedy}`);
    });
  }

  /** Empty if it is accepted. */
  async #faultsOf(commit: string, commitObject: Buffer, inUse: InUse): Promise<string[]> {
    const fault = await this.#faultOf(commitObject, splitCommit);
    if (!fault) return [];
    const proof = await this.proofs.read(commit);
    if (proof && subjectOfTag(proof)?.commit === commit && !(await this.#faultOf(proof, splitTag))) return [];

    const tags = (await this.#tags.tagsAt(commit)).slice(0, tagsPerCommit);
    const faults = [`commit ${shortRevision(commit)} ${fault}`];
    for (const { name, id } of tags) {
      const tag = await this.#tags.read(id);
      const subject = subjectOfTag(tag);
      const isCopy = subject?.commit !== commit || subject.name !== name;
      const tagFault = isCopy ? "was made for another name or object" : await this.#faultOf(tag, splitTag);
      if (!tagFault) {
        await this.proofs.write(commit, tag);
        await this.proofs.keepOnly([commit, ...inUse()]);
        return [];
      }
      faults.push(`its tag ${name} ${tagFault}`);
    }
    return faults;
  }

  async #faultOf(object: Buffer, split: (object: Buffer) => Signed | undefined): Promise<string | undefined> {
    const verdict = this.#verdicts.get(sha256(object)) ?? { fault: await this.#verify(split(object)) };
    this.#verdicts.set(sha256(object), verdict);
    return verdict.fault;
  }

  async #verify(signed: Signed | undefined): Promise<string | undefined> {
    if (!signed) return "is not signed";
    if (signed.format === "other") return "has a signature that is neither PGP nor SSH";
    return signed.format === "pgp" ? pgpFault(signed, this.#keys.pgp) : sshFault(signed, this.#keys.ssh);
  }
}
