import { createPrivateKey, type KeyObject } from "node:crypto";
import { isRecord } from "../../api/object.ts";
import { messageOf } from "../../api/problem.ts";
import { type Access, basic, type GitHubApp, invalidSecret, scalar, type Values } from "../access.ts";
import { type Address, locationOf } from "../address.ts";
import { HttpClient } from "../network/http-client.ts";
import { readJson } from "../network/read.ts";

/** A token lasts an hour. It is renewed early, so that it outlasts the longest fetch. */
const tokenUsedFor = 45 * 60_000;

/** Undefined for a Secret that has none of an App's keys, which are named as in Flux. No message quotes a value. */
export function gitHubAppIn(secret: Values, address: Address): GitHubApp | undefined {
  const [id, installation, baseUrl] = ["ID", "InstallationID", "BaseURL"].map((key) =>
    scalar(secret[`githubApp${key}`]),
  );
  const privateKey = secret.githubAppPrivateKey;
  if (!id && !installation && !privateKey) return undefined;
  if (!id || !privateKey) throw invalidSecret("both githubAppID and githubAppPrivateKey");
  if (address.type !== "http") throw invalidSecret("an sshKey, since a GitHub App works only with an https:// URL");
  if (installation && !/^\d+$/.test(installation)) throw invalidSecret("a number in githubAppInstallationID");
  rsaKey(privateKey);
  const api = baseUrl?.replace(/\/+$/, "") ?? gitHubApiOf(address.url);
  if (!URL.canParse(api) || !["https:", address.url.protocol].includes(new URL(api).protocol))
    throw invalidSecret("an https:// URL in githubAppBaseURL");
  return { id, installation, privateKey, api, repository: locationOf(address).path };
}

/** The API of the repository's own host, so that no other host is handed a token that GitHub issued. */
export function gitHubApiOf({ hostname, origin }: URL): string {
  const isHostedByGitHub = hostname === "github.com" || hostname.endsWith(".ghe.com");
  return isHostedByGitHub ? `https://api.${hostname}` : `${origin}/api/v3`;
}

function rsaKey(pem: string): KeyObject {
  try {
    // OpenSSL would try an empty passphrase, for as long as the key asks.
    const key = pem.includes("ENCRYPTED") ? undefined : createPrivateKey(pem);
    if (key?.asymmetricKeyType === "rsa") return key;
  } catch {
    // Its message says nothing of what to do.
  }
  throw invalidSecret("the App's .pem file, as GitHub gave it, in githubAppPrivateKey");
}

/** Exchanges an App's key for installation tokens that can only read contents. They are kept in memory alone. */
export class GitHubAppLogin {
  readonly #app: GitHubApp;
  readonly #client: HttpClient;
  #token: { authorization: string; until: number } | undefined;

  constructor(app: GitHubApp, repositoryUrl: URL, access: Access) {
    const api = new URL(app.api);
    const clientCertificate = api.origin === repositoryUrl.origin ? access.credentials.clientCertificate : undefined;
    this.#app = app;
    this.#client = new HttpClient(api, { ...access, credentials: { clientCertificate } });
  }

  /** The `Authorization` for Git. */
  async header(): Promise<string> {
    if (!this.#token || Date.now() >= this.#token.until) {
      const token = await this.#createToken().catch((error: unknown) => {
        const remedy = "check its ID and key, and that it is installed on the repository with access to contents";
        throw new Error(`the GitHub App got no token: ${messageOf(error)}; ${remedy}`, { cause: error });
      });
      this.#token = { authorization: basic("x-access-token", token), until: Date.now() + tokenUsedFor };
    }
    return this.#token.authorization;
  }

  /** For a token that was refused, as after it has been revoked. */
  forget(): void {
    this.#token = undefined;
  }

  close(): void {
    this.#client.close();
  }

  async #createToken(): Promise<string> {
    const { api, repository } = this.#app;
    const headers = { Accept: "application/vnd.github+json", Authorization: `Bearer ${await this.#signedClaim()}` };
    const lookUp = async (): Promise<string> => {
      const { response } = await this.#client.get(new URL(`${api}/repos/${repository}/installation`), headers);
      return fieldOf(await readJson(response), "id");
    };
    const installation = encodeURIComponent(this.#app.installation ?? (await lookUp()));
    const response = await this.#client.send(
      new URL(`${api}/app/installations/${installation}/access_tokens`),
      { ...headers, "Content-Type": "application/json" },
      Buffer.from(JSON.stringify({ permissions: { contents: "read" } })),
    );
    return fieldOf(await readJson(response, 201), "token");
  }

  /** GitHub takes one of ten minutes at most. The minute to spare at each end allows for clocks that differ. */
  async #signedClaim(): Promise<string> {
    const { SignJWT } = await import("jose");
    const now = Math.floor(Date.now() / 1000);
    return new SignJWT({ iss: this.#app.id, iat: now - 60, exp: now + 540 })
      .setProtectedHeader({ alg: "RS256", typ: "JWT" })
      .sign(rsaKey(this.#app.privateKey));
  }
}

function fieldOf(answer: unknown, name: string): string {
  if (isRecord(answer) && answer[name]) return String(answer[name]);
  throw new Error(`the API's answer has no ${name}`);
}
