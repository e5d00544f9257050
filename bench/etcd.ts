import { mebibyte } from "../src/api/quantity.ts";

/** What etcd says of its own size. Each function takes its URL. */

async function metric(etcd: string, name: string): Promise<number> {
  const text = await (await fetch(`${etcd}/metrics`)).text();
  const value = new RegExp(`^${name} (\\S+)$`, "m").exec(text)?.[1];
  if (!value) throw new Error(`etcd has no metric ${name}`);
  return Number(value);
}

async function call<T>(etcd: string, path: string, request: object): Promise<T> {
  const response = await fetch(`${etcd}/v3/${path}`, { method: "POST", body: JSON.stringify(request) });
  if (!response.ok) throw new Error(`etcd refused ${path}: ${await response.text()}`);
  return response.json() as Promise<T>;
}

/** All that has been written since it started. It keeps that as history until the next compaction. */
export async function mebibytesWritten(etcd: string): Promise<number> {
  return (await metric(etcd, "etcd_debugging_mvcc_total_put_size_in_bytes")) / mebibyte;
}

/**
 * The database's size with its history, and without. The API server compacts every five minutes, so only the second
 * can be compared between a short run and a long one. It drops the history, so call it last.
 */
export async function mebibytesStored(etcd: string): Promise<{ file: number; live: number }> {
  const status = (): Promise<{ header: { revision: string }; dbSize: string }> => call(etcd, "maintenance/status", {});
  const { header, dbSize } = await status();
  await call(etcd, "kv/compaction", { revision: header.revision, physical: true });
  await call(etcd, "maintenance/defragment", {});
  return { file: Number(dbSize) / mebibyte, live: Number((await status()).dbSize) / mebibyte };
}
