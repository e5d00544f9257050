import { apiVersionOf, type Resource, splitApiVersion } from "../api/object.ts";
import { groupVersionPath } from "./client.ts";
import type { Clock } from "./clock.ts";
import type { Connection } from "./connection.ts";
import { ApiError, ignoreNotFound } from "./errors.ts";

export interface ServedResource extends Resource {
  readonly verbs: readonly string[];
  readonly hasStatusSubresource: boolean;
}

interface ResourceList {
  resources: { name: string; kind: string; namespaced: boolean; verbs: string[] }[];
}

interface GroupList {
  groups: { name: string; versions: { version: string }[] }[];
}

type Kinds = ReadonlyMap<string, ServedResource>;

/** A miss is cached for this long, so that a thousand objects of an unknown kind cost one request. */
const missLifetime = 500;

/** Which kinds the server serves. One group version is read at a time, so a broken add-on API affects only itself. */
export class Discovery {
  readonly #connection: Connection;
  readonly #clock: Clock;
  readonly #cache = new Map<string, { kinds: Promise<Kinds>; readAt: number }>();

  constructor(connection: Connection, clock: Clock) {
    this.#connection = connection;
    this.#clock = clock;
  }

  /** Undefined means that the server does not serve the kind. If it cannot say, this throws. */
  async find(apiVersion: string, kind: string): Promise<ServedResource | undefined> {
    const known = (await this.#kinds(apiVersion, Number.POSITIVE_INFINITY)).get(kind);
    return known ?? (await this.#kinds(apiVersion, missLifetime)).get(kind);
  }

  /** Finds a kind in whichever version is served, trying `preferred` first. */
  async findAnyVersion(group: string, kind: string, preferred?: string): Promise<ServedResource | undefined> {
    const first = preferred && (await this.find(apiVersionOf({ group, version: preferred }), kind));
    if (first) return first;
    for (const version of (await this.#groups()).get(group) ?? []) {
      const resource = await this.find(apiVersionOf({ group, version }), kind);
      if (resource) return resource;
    }
    return undefined;
  }

  /** Finds a kind by the name that its URLs use. */
  async findByPlural(group: string, plural: string, preferred: string): Promise<ServedResource | undefined> {
    const findIn = async (version: string, maxAge: number): Promise<ServedResource | undefined> =>
      [...(await this.#kinds(apiVersionOf({ group, version }), maxAge)).values()].find(
        (kind) => kind.plural === plural,
      );
    let found = await findIn(preferred, Number.POSITIVE_INFINITY);
    for (const version of found ? [] : ((await this.#groups()).get(group) ?? []))
      found ??= await findIn(version, missLifetime);
    return found;
  }

  /** Every kind, freshly read, in its preferred version. */
  async everything(): Promise<ServedResource[]> {
    const perGroup = [...(await this.#groups())].map(async ([group, versions]) => {
      const lists = await Promise.all(versions.map((version) => this.#kinds(apiVersionOf({ group, version }), 0)));
      return [...new Map(lists.reverse().flatMap((kinds) => [...kinds])).values()];
    });
    return (await Promise.all(perGroup)).flat();
  }

  /** Every version of every kind, freshly read, and the API versions that the server lists and cannot describe. */
  async survey(): Promise<{ kinds: ServedResource[]; unreadable: string[] }> {
    const unreadable: string[] = [];
    const read = (apiVersion: string): Promise<ServedResource[]> =>
      this.#kinds(apiVersion, 0).then(
        (kinds) => [...kinds.values()],
        (error: unknown) => {
          if (!(error instanceof ApiError)) throw error;
          unreadable.push(apiVersion);
          return [];
        },
      );
    const groups = [...(await this.#groups())];
    const lists = groups.flatMap(([group, versions]) =>
      versions.map((version) => read(apiVersionOf({ group, version }))),
    );
    return { kinds: (await Promise.all(lists)).flat(), unreadable };
  }

  /** Call when a CRD of the group has changed. */
  forget(group: string): void {
    for (const apiVersion of this.#cache.keys()) {
      if (splitApiVersion(apiVersion).group === group) this.#cache.delete(apiVersion);
    }
  }

  forgetAll(): void {
    this.#cache.clear();
  }

  #kinds(apiVersion: string, maxAge: number): Promise<Kinds> {
    const cached = this.#cache.get(apiVersion);
    if (cached && this.#clock.now() - cached.readAt < maxAge) return cached.kinds;
    const kinds = this.#read(apiVersion);
    this.#cache.set(apiVersion, { kinds, readAt: this.#clock.now() });
    kinds.catch(() => this.#cache.delete(apiVersion));
    return kinds;
  }

  async #read(apiVersion: string): Promise<Kinds> {
    const { group, version } = splitApiVersion(apiVersion);
    const request = { method: "GET", path: groupVersionPath(group, version) } as const;
    const list = (await this.#connection.json<ResourceList>(request).catch(ignoreNotFound))?.resources ?? [];
    const names = new Set(list.map(({ name }) => name));
    return new Map(
      list
        .filter(({ name }) => !name.includes("/"))
        .map(({ name, kind, namespaced, verbs }) => [
          kind,
          { group, version, kind, plural: name, namespaced, verbs, hasStatusSubresource: names.has(`${name}/status`) },
        ]),
    );
  }

  /** Each group's versions, best first. */
  async #groups(): Promise<Map<string, string[]>> {
    const { groups } = await this.#connection.json<GroupList>({ method: "GET", path: "/apis" });
    const named = groups.map(
      ({ name, versions }) => [name, versions.map(({ version }) => version)] as [string, string[]],
    );
    return new Map([["", ["v1"]], ...named]);
  }
}
