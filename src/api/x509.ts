import "reflect-metadata";
import { createPrivateKey, KeyObject, webcrypto, X509Certificate } from "node:crypto";
import * as x509 from "@peculiar/x509";
import type { CertificateSubject } from "./registration/identity.ts";

/** A certificate and its private key, in PEM. */
export interface KeyPair {
  readonly cert: string;
  readonly key: string;
}

export interface CertificateFacts {
  readonly subject: CertificateSubject;
  readonly notBefore: number;
  readonly notAfter: number;
}

const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

/** A new key, and a request to certify it, both in PEM. */
export async function createRequest(
  subject: CertificateSubject,
  dnsName?: string,
): Promise<{ request: string; key: string }> {
  const keys = await webcrypto.subtle.generateKey(algorithm, true, ["sign", "verify"]);
  const attributes = { O: subject.groups, OU: subject.units ?? [], CN: [subject.user] };
  const name = Object.entries(attributes).flatMap(([type, values]) =>
    values.map((utf8String) => ({ [type]: [{ utf8String }] })),
  );
  const request = await x509.Pkcs10CertificateRequestGenerator.create({
    name: new x509.Name(name),
    keys,
    signingAlgorithm: algorithm,
    extensions: dnsName ? [new x509.SubjectAlternativeNameExtension([{ type: "dns", value: dnsName }])] : [],
  });
  const key = KeyObject.from(keys.privateKey).export({ type: "sec1", format: "pem" }).toString();
  return { request: `${request.toString("pem")}\n`, key };
}

/** Undefined unless the text is exactly one request with one common name: the signer must read what we read. */
export function requestedSubject(pem: string): CertificateSubject | undefined {
  const body = /^-----BEGIN CERTIFICATE REQUEST-----([\sA-Za-z\d+/=]+)-----END CERTIFICATE REQUEST-----$/.exec(
    pem.trim(),
  );
  try {
    return body?.[1]
      ? subjectOf(new x509.Pkcs10CertificateRequest(Buffer.from(body[1], "base64")).subjectName)
      : undefined;
  } catch {
    return undefined;
  }
}

/** Undefined if either half is unreadable, or they do not belong together. */
export function inspectKeyPair({ cert, key }: KeyPair): CertificateFacts | undefined {
  try {
    const leaf = new X509Certificate(cert);
    const { subjectName, notBefore, notAfter } = new x509.X509Certificate(leaf.raw);
    const subject = subjectOf(subjectName);
    if (!subject || !leaf.checkPrivateKey(createPrivateKey(key))) return undefined;
    return { subject, notBefore: notBefore.getTime(), notAfter: notAfter.getTime() };
  } catch {
    return undefined;
  }
}

function subjectOf(name: x509.Name): CertificateSubject | undefined {
  const [user, ...others] = name.getField("CN");
  return user && others.length === 0 ? { user, groups: name.getField("O"), units: name.getField("OU") } : undefined;
}
