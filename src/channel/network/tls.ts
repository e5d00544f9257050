import { X509Certificate } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { createSecureContext, rootCertificates, type SecureContext } from "node:tls";
import { errorCode, messageOf, Problem } from "../../api/problem.ts";
import type { Credentials } from "../access.ts";

/** Trusts `caCerts` beside the usual roots. Nothing here is process-wide. */
export function secureContextOf(caCerts: string | undefined, client: Credentials["clientCertificate"]): SecureContext {
  const ca = caCerts === undefined ? undefined : [...usualRoots(), ...certificatesIn(caCerts)];
  try {
    // OpenSSL would try an empty passphrase, for as long as the key asks.
    if (client?.key.includes("ENCRYPTED")) throw new Error("encrypted");
    return createSecureContext({ ca, ...client, minVersion: "TLSv1.2" });
  } catch {
    throw new Problem("InvalidChannel", "clientCert and clientKey must be a PEM certificate and its unencrypted key");
  }
}

/** Node drops its own roots, and the extra ones, as soon as it is given any. */
function usualRoots(): string[] {
  const extra = process.env.NODE_EXTRA_CA_CERTS;
  return [...rootCertificates, ...(extra && existsSync(extra) ? [readFileSync(extra, "utf8")] : [])];
}

export function certificatesIn(text: string): string[] {
  const blocks = text.replace(/^[ \t]+/gm, "").match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
  try {
    return (blocks ?? [""]).map((block) => new X509Certificate(block).toString());
  } catch {
    throw new Problem("InvalidChannel", "caCerts in the Channel's ConfigMap must hold PEM certificates");
  }
}

/** Adds the remedy to a failure of TLS. Any other error is returned as it is. */
export function explainTlsFailure(error: Error): Error {
  const code = errorCode(error) ?? "";
  if (/SELF_SIGNED|UNABLE_TO_(VERIFY|GET_ISSUER)/.test(code)) {
    return new Error(`${messageOf(error)}; put its authority in caCerts of the Channel's ConfigMap`, { cause: error });
  }
  if (/ALERT_(CERTIFICATE_REQUIRED|BAD_CERTIFICATE|UNKNOWN_CA)/.test(code)) {
    return new Error("it wants a client certificate that it trusts; check clientCert and clientKey", { cause: error });
  }
  return error;
}
