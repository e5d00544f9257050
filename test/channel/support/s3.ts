import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { AwsClient } from "aws4fetch";
import { expect } from "vitest";
import { freePorts } from "../../../src/sandbox/network.ts";
import { Daemon } from "../../../src/sandbox/process.ts";
import { eventually } from "../../support/eventually.ts";
import { condaProgram } from "../../support/programs.ts";

/** SeaweedFS's S3 gateway on loopback. It checks signatures, and lets anyone read the bucket `public`. */
export async function startS3(folder) {
  const secret = { AccessKeyID: "reader", SecretAccessKey: "reader/secret+key" };
  const identities = [
    {
      name: "admin",
      credentials: [{ accessKey: "admin", secretKey: "admin" }],
      actions: ["Admin", "Read", "List", "Write"],
    },
    {
      name: "reader",
      credentials: [{ accessKey: secret.AccessKeyID, secretKey: secret.SecretAccessKey }],
      actions: ["Read", "List"],
    },
    { name: "anonymous", actions: ["Read:public", "List:public"] },
  ];
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "s3.json"), JSON.stringify({ identities }));
  const ports = await freePorts(8);
  const flags = [
    ...["s3", "master", "volume", "filer"].flatMap((part, index) => [
      `-${part}.port=${ports[index]}`,
      `-${part}.port.grpc=${ports[index + 4]}`,
    ]),
    ...["s3", "filer"].map((part) => `-${part}.localSocket=${join(folder, `${part}.sock`)}`),
    ...["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.port.iceberg=0", "-master.telemetry=false", "-master.peers=none"],
    ...["-master.volumeSizeLimitMB=8", "-volume.max=100", "-volume.minFreeSpace=0"],
  ];
  const args = ["server", `-dir=${folder}`, "-s3", `-s3.config=${join(folder, "s3.json")}`, ...flags];
  const daemon = new Daemon(await condaProgram("weed", "seaweedfs"), args, join(folder, "log"), {
    PATH: process.env.PATH,
    HOME: folder,
  });

  const url = `http://127.0.0.1:${ports[0]}`;
  const admin = new AwsClient({ accessKeyId: "admin", secretAccessKey: "admin", service: "s3", retries: 0 });
  // It refuses connections while it starts, and writes while it makes a bucket's first volume.
  const send = (method, path, body) =>
    eventually(
      async () => {
        const response = await admin.fetch(`${url}/${path.split("/").map(encodeURIComponent).join("/")}`, {
          method,
          body,
        });
        expect(response.ok, `${await response.text()}\n${daemon.logTail()}`).toBe(true);
      },
      90_000,
      200,
    );
  const s3 = {
    url,
    port: ports[0],
    secret,
    /** Contents by key. Null deletes. */
    async write(bucket, changes) {
      for (const [key, body] of Object.entries(changes))
        await send(body === null ? "DELETE" : "PUT", `${bucket}/${key}`, body);
    },
    stop: () => daemon.stop(),
  };
  for (const bucket of ["private", "public"]) await send("PUT", bucket);
  await s3.write("public", { ready: "yes" });
  return s3;
}
