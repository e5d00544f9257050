import { once } from "node:events";
import http from "node:http";
import { createInterface } from "node:readline";

const everything = { key: btoa("/registry/"), range_end: btoa("/registry0") };
const marker = "/registry/watcher-marker";

async function call(etcd, verb, body) {
  const response = await fetch(`${etcd}/v3/kv/${verb}`, { method: "POST", body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`etcd refused ${verb}: ${await response.text()}`);
  return response.json();
}

/**
 * Sees every write to a cluster by watching etcd itself, so it shares no code with the product and misses nothing
 * while the API server is down. Keys are like `configmaps/NAMESPACE/NAME` and `GROUP/PLURAL/NAMESPACE/NAME`.
 */
export class EtcdWatcher {
  /** `{ key, revision, isNew, text }`, in order. */
  writes = [];
  /** `{ key, revision }`, in order, but for those that were the test's own. */
  deletions = [];
  #permittedOnce = new Set();
  #wrongDeletions = [];
  #permitted = [];
  #revision = 0;
  #etcd;
  #request;
  #lines;

  constructor(etcd) {
    this.#etcd = etcd;
  }

  /** Also goes on from where it was, after etcd has been stopped. */
  async start() {
    this.#request?.destroy();
    const watch = { ...everything, start_revision: this.#revision && this.#revision + 1 };
    this.#request = http.request(`${this.#etcd}/v3/watch`, { method: "POST", agent: false });
    const [response] = await once(this.#request.end(JSON.stringify({ create_request: watch })), "response");
    // A watch that breaks shows in `catchUp`.
    this.#request.on("error", () => {});
    this.#lines = createInterface({ input: response }).on("error", () => {});
    this.#lines.on("line", (line) => {
      for (const event of JSON.parse(line).result?.events ?? []) this.#see(event);
    });
    await this.catchUp();
    return this;
  }

  /** From now on, deleting what matches is not wrong. */
  permit(...patterns) {
    this.#permitted.push(...patterns.map((pattern) => new RegExp(`^${pattern}$`)));
  }

  /** The next deletion of this key is the test's own. */
  permitOnce = (key) => void this.#permittedOnce.add(key);

  /** Resolves once every write so far has been seen, and fails if the watch has broken. */
  async catchUp() {
    const { header } = await call(this.#etcd, "put", { key: btoa(marker) });
    const signal = AbortSignal.timeout(60_000);
    while (this.#revision < Number(header.revision)) await once(this.#lines, "line", { signal });
  }

  get revision() {
    return this.#revision;
  }

  /** Forgets what a restore has undone. Call `start` afterwards. */
  rewind(revision) {
    this.writes = this.writes.filter((write) => write.revision <= revision);
    this.deletions = this.deletions.filter((deletion) => deletion.revision <= revision);
    this.#revision = revision;
  }

  /** Those since the last call. */
  takeWrongDeletions = () => this.#wrongDeletions.splice(0);

  async keys() {
    const { kvs } = await call(this.#etcd, "range", { ...everything, keys_only: true });
    return kvs.map(({ key }) => atob(key).slice("/registry/".length));
  }

  async compact() {
    await this.catchUp();
    await call(this.#etcd, "compaction", { revision: this.#revision, physical: true });
  }

  stop = async () => void this.#request.destroy();

  #see({ type, kv }) {
    const key = atob(kv.key).slice("/registry/".length);
    this.#revision = Number(kv.mod_revision);
    if (type === "DELETE") {
      if (this.#permittedOnce.delete(key)) return;
      this.deletions.push({ key, revision: this.#revision });
      if (!this.#permitted.some((pattern) => pattern.test(key))) this.#wrongDeletions.push(key);
    } else if (!/^(leases|events|watcher-marker)\b/.test(key)) {
      this.writes.push({ key, revision: this.#revision, isNew: kv.version === "1", text: atob(kv.value) });
    }
  }
}
