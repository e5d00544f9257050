import "reflect-metadata";
import { createPrivateKey, createPublicKey, webcrypto } from "node:crypto";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import * as x509 from "@peculiar/x509";
import { clientSigner } from "../../../src/api/builtin.ts";
import { clusterLabels } from "../../../src/api/registration/keys.ts";
import { createRequest } from "../../../src/api/x509.ts";

export async function signingRequest(name, cluster, subject, { labels, ...spec } = {}) {
  const { request } = await createRequest(subject);
  return {
    apiVersion: "certificates.k8s.io/v1",
    kind: "CertificateSigningRequest",
    metadata: { name, labels: { [clusterLabels.clusterName]: cluster, ...labels } },
    spec: { request: btoa(request), signerName: clientSigner, usages: ["digital signature", "client auth"], ...spec },
  };
}

/** The Secret's certificate as the test plane's authority would have issued it earlier. Times are in hours from now. */
export async function agedCertificate(plane, secret, from, to) {
  const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
  const current = new x509.X509Certificate(atob(secret.data["tls.crt"]));
  const caKey = createPrivateKey(readFileSync(join(dirname(plane.kubeconfig), "ca.key")));
  const der = caKey.export({ type: "pkcs8", format: "der" });
  const aged = await x509.X509CertificateGenerator.create({
    subject: current.subjectName,
    issuer: current.issuerName,
    notBefore: new Date(Date.now() + from * 3_600_000),
    notAfter: new Date(Date.now() + to * 3_600_000),
    publicKey: createPublicKey(atob(secret.data["tls.key"])).export({ type: "spki", format: "der" }),
    signingKey: await webcrypto.subtle.importKey("pkcs8", der, algorithm, false, ["sign"]),
    signingAlgorithm: algorithm,
    extensions: [new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.clientAuth])],
  });
  return btoa(aged.toString("pem"));
}
