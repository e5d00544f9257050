import type { IncomingMessage } from "node:http";
import { isRecord } from "../../api/object.ts";
import { messageOf } from "../../api/problem.ts";
import type { Access } from "../access.ts";
import { HttpClient } from "../network/http-client.ts";
import { readJson } from "../network/read.ts";

/** The lifetime that the protocol gives a token which states none. */
const defaultTokenSeconds = 60;

/** Logs in to one repository as its registry asks: with the credentials themselves, or with a token bought with them. */
export class RegistryLogin {
  readonly #registry: URL;
  readonly #repository: string;
  readonly #access: Access;
  #tokenService: { url: URL; client: HttpClient } | undefined;
  #header: string | undefined;
  #expiresAt = Number.POSITIVE_INFINITY;

  constructor(registry: URL, repository: string, access: Access) {
    this.#registry = registry;
    this.#repository = repository;
    this.#access = access;
    const { authorization } = access.credentials;
    if (!isBasic(authorization)) this.#header = authorization;
  }

  /** The `Authorization` for the next request. */
  async header(): Promise<string | undefined> {
    if (Date.now() >= this.#expiresAt) await this.#fetchToken();
    return this.#header;
  }

  /** Takes a 401 from the registry itself, and says whether another try could succeed. */
  accept(refusal: IncomingMessage, sent: string | undefined): boolean {
    const challenge = refusal.headers["www-authenticate"] ?? "";
    const { authorization } = this.#access.credentials;
    if (authorization && !isBasic(authorization)) return false;
    if (!/^bearer /i.test(challenge)) {
      this.#header = authorization;
      return authorization !== sent;
    }
    const url = this.#tokenUrl(challenge);
    if (url.href !== this.#tokenService?.url.href) {
      this.close();
      const credentials = url.origin === this.#registry.origin ? this.#access.credentials : { authorization };
      this.#tokenService = { url, client: new HttpClient(new URL(url.origin), { ...this.#access, credentials }) };
    }
    this.#expiresAt = 0;
    return true;
  }

  close(): void {
    this.#tokenService?.client.close();
  }

  /** The service may be on another host, as Docker Hub's is. Its registry could have asked for the password anyway. */
  #tokenUrl(challenge: string): URL {
    const parameter = (name: string): string =>
      new RegExp(`[ ,]${name}=(?:"([^"]*)"|([^, ]*))`, "i").exec(challenge)?.slice(1).join("") ?? "";
    const url = URL.canParse(parameter("realm")) ? new URL(parameter("realm")) : undefined;
    if (url?.protocol !== "https:" && url?.protocol !== this.#registry.protocol)
      throw new Error("it names a token service that is no HTTPS URL");
    if (parameter("service")) url.searchParams.set("service", parameter("service"));
    url.searchParams.set("scope", `repository:${this.#repository}:pull`);
    return url;
  }

  async #fetchToken(): Promise<void> {
    if (!this.#tokenService) return;
    const { url, client } = this.#tokenService;
    try {
      const answer = await readJson((await client.get(url)).response);
      const { token, access_token, expires_in } = isRecord(answer) ? answer : {};
      if (!token && !access_token) throw new Error("it gave no token");
      this.#header = `Bearer ${token || access_token}`;
      this.#expiresAt = Date.now() + 0.9 * 1000 * (Number(expires_in) || defaultTokenSeconds);
    } catch (error) {
      // The next request asks the registry again, which may name another service by then.
      this.#header = undefined;
      this.#expiresAt = Number.POSITIVE_INFINITY;
      throw new Error(`its token service ${url.origin}: ${messageOf(error)}`, { cause: error });
    }
  }
}

function isBasic(authorization: string | undefined): boolean {
  return /^basic /i.test(authorization ?? "");
}
