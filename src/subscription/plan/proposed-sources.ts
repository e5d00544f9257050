import { type Channel, channels } from "../../api/channel.ts";
import { digestOf } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { fullName } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import type { Subscription } from "../../api/subscription.ts";
import { addressIn, hasCredentials, originOf } from "../../channel/address.ts";
import type { Feed, PollResult } from "../../channel/poller.ts";
import { References } from "../../channel/references.ts";
import { checkOpenTo, type Route, typeOf } from "../../channel/route.ts";
import { never } from "../../channel/schedule.ts";
import type { Selector } from "../../channel/source.ts";
import type { Sources } from "../../channel/sources.ts";
import { Watches } from "../../kube/watches.ts";
import { channelOf } from "../settings.ts";
import { sourceSpecOf } from "../source/source-spec.ts";
import type { UpstreamOptions } from "../source/upstream.ts";
import type { Clone } from "./clone.ts";
import { type LocalRevision, repositoryIn } from "./proposal.ts";
import { listIn, type ProposedHub } from "./proposed-hub.ts";

export interface ProposedSourcesOptions {
  /** The repositories that the proposal is for. */
  readonly repositories: ReadonlySet<string>;
  /** Whether a Subscription of one of those would get the proposal. */
  follows(subscription: Subscription, selector: Selector): boolean;
  /** The proposal: a ref for the Channel to find, or files. */
  readonly ref?: string;
  readonly files?: LocalRevision;
  /** A clone of the repository, for those who are pinned to another commit. */
  readonly clone?: Clone;
  /** No Channel's credentials can be had, so the clone stands for its branches too. */
  readonly lacksHub?: boolean;
}

/** What each Subscription reads in a plan: the proposal, or else what it follows. */
export class ProposedSources {
  /** The Subscriptions that read the proposal. */
  readonly followers = new Set<string>();
  /** Those whose Channel is read without the hub's credentials. */
  readonly #anonymous = new Set<string>();
  readonly #hub: ProposedHub;
  readonly #sources: Sources;
  readonly #options: ProposedSourcesOptions;

  constructor(hub: ProposedHub, sources: Sources, options: ProposedSourcesOptions) {
    this.#hub = hub;
    this.#sources = sources;
    this.#options = options;
  }

  /** Whether the hub may be able to fetch for a Subscription what this plan cannot. */
  lacksAccess(key: string): boolean {
    return this.#anonymous.has(key);
  }

  /** They show the hub's Secrets and ConfigMaps as they are proposed at this moment. */
  of(subscription: Subscription): UpstreamOptions["sources"] {
    const key = fullName(subscription.metadata);
    const { client, clock, log } = this.#hub.cluster;
    const { repositories, follows, ref, files, clone, lacksHub } = this.#options;
    const watches = new Watches(client, clock, log);
    let mapsRef = false;
    let inPlace: Route | undefined;
    this.followers.delete(key);
    this.#anonymous.delete(key);

    const route: UpstreamOptions["sources"]["route"] = async (channel, namespace, trusted, references) => {
      const address = addressIn(channel.spec.pathname);
      if (!trusted) checkOpenTo(namespace, channel, { hasCredentials: address && hasCredentials(address) });
      // A mirror has what the first Channel has.
      if (fullName(channel.metadata) !== channelOf(subscription)) return inPlace ?? this.#routeTo(channel, key);
      const repository = repositoryIn(channel) ?? "";
      if (!repositories.has(repository) || typeOf(channel) === "HelmRepo") return this.#routeTo(channel, key);

      const { selector } = await sourceSpecOf(subscription, "Git", references);
      const isFollower = follows(subscription, selector);
      if (isFollower) this.followers.add(key);
      const mayUseClone = !isFollower && (lacksHub || selector.commit || selector.tag);
      const commit = mayUseClone ? await clone?.commitFor(selector) : undefined;
      const found = isFollower ? files : clone && commit && { revision: commit, tree: await clone.open(commit) };
      inPlace = found ? routeToFiles(repository, found, clone) : undefined;
      if (inPlace) return inPlace;

      const real = await this.#routeTo(channel, key);
      const { select } = real;
      mapsRef = isFollower && !select;
      return isFollower && select ? { ...real, select: () => select({ ref }) } : real;
    };
    return {
      references: (onChange) => new References(watches, onChange),
      route,
      subscribe: (to, subscriber) => {
        const selector = mapsRef && ref ? { ref } : subscriber.selector;
        // Kept to the end of the plan: a source that no one holds drops its cache, which a later pass may be reading.
        const feed = {
          ...this.#sources.subscribe(to, { ...subscriber, selector, schedule: never }),
          release: () => {},
        };
        return mapsRef && ref ? atRef(feed, ref) : feed;
      },
    };
  }

  /** An unreviewed commit must not send the hub's credentials to a server of its own choice. */
  async #routeTo(channel: Channel, key: string): Promise<Route> {
    const stored = this.#options.lacksHub ? [] : await listIn(this.#hub.before)(channels);
    const isKnown = stored.some((each) => accessOf(each) === accessOf(channel));
    const hasAccess = channel.spec.secretRef?.name || channel.spec.configMapRef?.name;
    if (!isKnown && (hasAccess || this.#options.lacksHub)) this.#anonymous.add(key);
    const references = new References(this.#hub.before.watches, () => {});
    const readable = isKnown ? channel : withoutAccess(channel, this.#options.lacksHub);
    return this.#sources.route(readable, channel.metadata.namespace ?? "", true, references);
  }
}

/** Which credentials go to which server, and how well they are protected on the way. */
function accessOf({ metadata, spec }: Channel): string {
  const address = addressIn(spec.pathname);
  const server = address ? originOf(address) : /^\w+:\/\/[^/]*|.*/s.exec(spec.pathname.trim())?.[0];
  const { type, secretRef, configMapRef, insecureSkipVerify = false } = spec;
  const plainHttp = metadata.annotations?.[annotations.plainHttp];
  return digestOf([
    metadata.namespace,
    type,
    server,
    secretRef?.name,
    configMapRef?.name,
    insecureSkipVerify,
    plainHttp,
  ]);
}

function withoutAccess(channel: Channel, lacksKeys: boolean | undefined): Channel {
  const { [annotations.verify]: _keys, ...unverified } = channel.metadata.annotations ?? {};
  const metadata = lacksKeys ? { ...channel.metadata, annotations: unverified } : channel.metadata;
  return { ...channel, metadata, spec: { ...channel.spec, secretRef: undefined, configMapRef: undefined } };
}

function atRef(feed: Feed, ref: string): Feed {
  const mapped = (poll: PollResult): PollResult => {
    const { catalog, startedAt } = poll;
    return catalog ? { startedAt, catalog: { ...catalog, resolve: () => catalog.resolve({ ref }) } } : poll;
  };
  return {
    ...feed,
    refresh: (since) => feed.refresh(since).then(mapped),
    peek: (since) => feed.peek(since).then(mapped),
  };
}

function routeToFiles(repository: string, { revision, tree }: LocalRevision, clone: Clone | undefined): Route {
  const elsewhere = new Problem("RevisionNotFound", "only the working files are read");
  return {
    type: "Git",
    key: `${repository} ${revision}`,
    repository,
    connect: () => ({
      check: async () => ({ digest: revision, resolve: () => revision }),
      open: async (wanted) => (wanted === revision ? tree : (clone?.open(wanted) ?? Promise.reject(elsewhere))),
      close: async () => {},
    }),
  };
}
