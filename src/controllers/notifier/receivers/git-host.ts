import { digestOf } from "../../../api/json.ts";
import type { CommitStatus, GitHost, Subject } from "../../../api/notifier.ts";
import { fullName } from "../../../api/object.ts";
import { truncate } from "../../../api/text.ts";
import { addressIn, locationOf } from "../../../channel/address.ts";
import { gitHubApiOf } from "../../../channel/git/github-app.ts";
import type { ReceiverFormat } from "./request.ts";

export interface GitHostSettings {
  readonly type: GitHost;
  /** The server, an owner on it, or one repository. Only repositories under it get statuses. */
  readonly url: URL;
  readonly api: URL;
  readonly token: string;
}

export function defaultApiOf(type: GitHost, url: URL): URL {
  return new URL(type === "GitHub" ? gitHubApiOf(url) : `${url.origin}/api/${type === "GitLab" ? "v4" : "v1"}`);
}

const states: Record<GitHost, Record<CommitStatus["state"], string>> = {
  GitHub: { pending: "pending", waiting: "pending", success: "success", failure: "failure", superseded: "error" },
  GitLab: { pending: "pending", waiting: "pending", success: "success", failure: "failed", superseded: "canceled" },
  Gitea: { pending: "pending", waiting: "pending", success: "success", failure: "failure", superseded: "warning" },
};

/** The API's address comes from the Secret alone, so no Channel can draw the token to another host. */
export function gitHostFormat(settings: GitHostSettings): ReceiverFormat {
  const { type, api, token } = settings;
  const base = api.origin + api.pathname.replace(/\/+$/, "");
  const headers = { Authorization: `${type === "Gitea" ? "token" : "Bearer"} ${token}` };
  return {
    request({ commit, subject, message }) {
      const path = commit && repositoryPathOf(commit.repository, settings);
      if (!commit || !path) return undefined;
      const status = { state: states[type][commit.state], description: descriptionOf(message) };
      const sha = encodeURIComponent(commit.sha);
      if (type === "GitLab") {
        return {
          url: new URL(`${base}/projects/${encodeURIComponent(path.join("/"))}/statuses/${sha}`),
          headers,
          body: JSON.stringify({ ...status, name: contextOf(subject) }),
          // GitLab refuses to go from pending to pending.
          alreadyDone: "Cannot transition status",
        };
      }
      const url = new URL(`${base}/repos/${path.join("/")}/statuses/${sha}`);
      return { url, headers, body: JSON.stringify({ ...status, context: contextOf(subject) }) };
    },
  };
}

/** The segments by which the API knows a repository. Undefined if it is not under the Secret's URL. */
function repositoryPathOf(repository: string, { type, url, api }: GitHostSettings): string[] | undefined {
  const address = addressIn(repository);
  if (!address) return undefined;
  const [theirs, ours] = [locationOf(address), locationOf({ type: "http", url })];
  // SSH has a port of its own.
  if (theirs.host !== ours.host || (address.type === "http" && theirs.port !== ours.port)) return undefined;

  // A server under a sub-path has it in its web addresses, but not in SSH's or in a repository's name.
  const subPath = api.host === url.host ? segmentsOf(api.pathname.replace(/\/api\/v\d+\/*$/, "")) : [];
  const full = [...(address.type === "ssh" ? subPath : []), ...segmentsOf(theirs.path)];
  const isUnder = (prefix: string[]): boolean =>
    prefix.every((segment, index) => segment.toLowerCase() === full[index]?.toLowerCase());
  const path = full.slice(subPath.length);
  const isName = path.every((segment) => /^[\w.+-]+$/.test(segment) && !/^\.+$/.test(segment));
  const hasDepth = type === "GitLab" ? path.length >= 2 : path.length === 2;
  return isUnder(subPath) && isUnder(segmentsOf(ours.path)) && isName && hasDepth ? path : undefined;
}

function segmentsOf(path: string): string[] {
  return path.split("/").filter(Boolean);
}

/** The hosts take 255 characters. */
function contextOf(subject: Subject): string {
  const context = `fleetsync/${fullName(subject)}`;
  return context.length <= 255 ? context : `${context.slice(0, 230)}-${digestOf(context)}`;
}

/** GitHub takes 140 characters, and none beyond the Basic Multilingual Plane. */
function descriptionOf(message: string): string {
  return truncate(message.replace(/\s+/g, " ").replace(/[\u{10000}-\u{10ffff}\p{Cc}]/gu, "\ufffd"), 140);
}
