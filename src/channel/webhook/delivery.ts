import { createHash, createHmac, timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { isRecord } from "../../api/object.ts";
import { type Address, addressIn, locationOf } from "../address.ts";

/** One request from a Git host. It only names a repository to check: no revision is taken from it. */
export interface WebhookDelivery {
  /** False for an event that moves no branch or tag, such as a host's test of the hook. */
  readonly isPush: boolean;
  concerns(repository: Address): boolean;
  isSignedWith(secret: string): boolean;
}

type Header = (name: string) => string | undefined;

interface Provider {
  readonly eventHeader: string;
  readonly pushEvents: readonly string[];
  /** Where a payload names its repository. */
  readonly urlFields: readonly string[];
  isSigned(header: Header, body: Buffer, secret: string): boolean;
}

const gitHubUrls = ["repository.clone_url", "repository.ssh_url", "repository.html_url"];

/** Gitea comes first, because it also sends GitHub's headers. */
const providers: readonly Provider[] = [
  {
    eventHeader: "x-gitea-event",
    pushEvents: ["push", "create", "delete"],
    urlFields: gitHubUrls,
    isSigned: (header, body, secret) => isHmac(`sha256=${header("x-gitea-signature")}`, body, secret),
  },
  {
    eventHeader: "x-github-event",
    pushEvents: ["push", "create", "delete"],
    urlFields: gitHubUrls,
    isSigned: (header, body, secret) =>
      isHmac(header("x-hub-signature-256") ?? header("x-hub-signature"), body, secret),
  },
  {
    eventHeader: "x-gitlab-event",
    pushEvents: ["Push Hook", "Tag Push Hook", "Merge Request Hook"],
    urlFields: ["project", "repository"].flatMap((part) =>
      ["git_http_url", "git_ssh_url", "web_url", "homepage"].map((field) => `${part}.${field}`),
    ),
    isSigned: (header, _body, secret) => isSame(header("x-gitlab-token") ?? "", secret),
  },
  {
    eventHeader: "x-event-key",
    pushEvents: ["repo:push", "pullrequest:fulfilled", "repo:refs_changed", "pr:merged"],
    urlFields: [
      "repository.links.html.href",
      "repository.links.clone.href",
      "pullRequest.toRef.repository.links.clone.href",
    ],
    isSigned: (header, body, secret) => isHmac(header("x-hub-signature"), body, secret),
  },
];

/** A string says why the request cannot be read. */
export function readDelivery(headers: IncomingHttpHeaders, body: Buffer): WebhookDelivery | string {
  const header: Header = (name) => headers[name]?.toString();
  const provider = providers.find(({ eventHeader }) => header(eventHeader));
  if (!provider) return "no event header of GitHub, GitLab, Bitbucket or Gitea";
  const payload = payloadIn(body.toString());
  if (!isRecord(payload)) return "the body must be a JSON object, or a form with one in its field payload";
  const named = provider.urlFields.flatMap((field) => textsAt(payload, field)).flatMap((url) => addressIn(url) ?? []);
  return {
    isPush: provider.pushEvents.includes(header(provider.eventHeader) ?? ""),
    concerns: (repository) => named.some((address) => isSameRepository(address, repository)),
    isSignedWith: (secret) => secret !== "" && provider.isSigned(header, body, secret),
  };
}

function payloadIn(text: string): unknown {
  try {
    return JSON.parse(/^\s*\{/.test(text) ? text : (new URLSearchParams(text).get("payload") ?? ""));
  } catch {
    return undefined;
  }
}

/** Follows a dotted path, through the first few items of any list on the way. */
function textsAt(payload: unknown, path: string): string[] {
  let values = [payload];
  for (const key of path.split("."))
    values = values.flatMap((value) => (isRecord(value) ? value[key] : [])).slice(0, 8);
  return values.filter((value): value is string => typeof value === "string" && value.length <= 2048);
}

/** These hosts ignore the case of a repository's name. HTTPS and SSH have ports of their own. */
function isSameRepository(one: Address, other: Address): boolean {
  if (one.type === "local" || other.type === "local") return false;
  const [a, b] = [locationOf(one), locationOf(other)];
  const isSameServer = a.host === b.host && (one.type !== other.type || a.port === b.port);
  return isSameServer && a.path.toLowerCase() === b.path.toLowerCase();
}

function isHmac(signature: string | undefined, body: Buffer, secret: string): boolean {
  const [, algorithm, stated = ""] = /^(sha1|sha256|sha512)=([0-9a-f]+)$/.exec(signature?.toLowerCase() ?? "") ?? [];
  return algorithm !== undefined && isSame(stated, createHmac(algorithm, secret).update(body).digest("hex"));
}

/** Takes the same time whatever the texts, and whatever their lengths. */
function isSame(one: string, other: string): boolean {
  const hash = (text: string): Buffer => createHash("sha256").update(text).digest();
  return timingSafeEqual(hash(one), hash(other));
}
