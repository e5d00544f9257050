import { matchesGlob } from "../../../api/glob.ts";
import { isGitHost, type Notifier } from "../../../api/notifier.ts";
import { fullName } from "../../../api/object.ts";
import { Problem } from "../../../api/problem.ts";
import type { Values } from "../../../channel/access.ts";
import { certificatesIn } from "../../../channel/network/tls.ts";
import { chatFormat } from "./chat.ts";
import { defaultApiOf, gitHostFormat } from "./git-host.ts";
import type { ReceiverFormat } from "./request.ts";
import { signingKeyIn, webhookFormat } from "./webhook.ts";

export interface Receiver extends ReceiverFormat {
  readonly caCerts: string | undefined;
}

const shortestKey = 16;

/**
 * Reads a Notifier's Secret. `allowedHosts` is absent for a trusted one. Throws a Problem, which quotes nothing of the
 * Secret but a host's name.
 */
export function receiverOf(
  { metadata, spec }: Notifier,
  secret: Values | undefined,
  allowedHosts: readonly string[] | undefined,
): Receiver {
  const { type, secretRef } = spec;
  const invalid = (fault: string): Problem =>
    new Problem("InvalidNotifier", `the Secret "${secretRef.name}" of spec.secretRef ${fault}`);
  if (!secret) throw invalid("is not in this namespace; create it");
  const urlIn = (key: string): URL => {
    const text = secret[key]?.trim() ?? "";
    if (/^https?:\/\//i.test(text) && URL.canParse(text)) return new URL(text);
    throw invalid(`must hold an http(s):// URL in the key ${key}`);
  };
  const caCerts = secret.caCerts?.trim() || undefined;
  try {
    if (caCerts) certificatesIn(caCerts);
  } catch {
    throw invalid("must hold PEM certificates in the key caCerts");
  }

  const url = urlIn("url");
  if (isGitHost(type)) {
    const token = secret.token?.trim() ?? "";
    if (!/^[!-~]+$/.test(token)) throw invalid("must hold an access token, on one line, in the key token");
    const api = secret.apiURL ? urlIn("apiURL") : defaultApiOf(type, url);
    checkHost(api, allowedHosts);
    return { ...gitHostFormat({ type, url, api, token }), caCerts };
  }
  checkHost(url, allowedHosts);
  if (type !== "Webhook") return { ...chatFormat(type, url), caCerts };
  const key = signingKeyIn(secret.signingSecret?.trim() ?? "");
  if (key.length < shortestKey) throw invalid(`must hold at least ${shortestKey} bytes in the key signingSecret`);
  return { ...webhookFormat(url, key, fullName(metadata)), caCerts };
}

/** The name and the port are matched apart, so that a `*` in a name opens no port. The usual port is empty in a URL. */
function checkHost({ host, hostname, port }: URL, allowed: readonly string[] | undefined): void {
  const matches = (pattern: string): boolean => {
    const [names = "", ports = ""] = pattern.toLowerCase().split(/:(?=[\d*]+$)/);
    return matchesGlob(names, hostname) && matchesGlob(ports, port);
  };
  if (!allowed || allowed.some(matches)) return;
  const message = `a tenant's Notifier may not reach ${host}; ask an administrator to add it to the hub's --notifier-host`;
  throw new Problem("HostNotAllowed", message);
}
