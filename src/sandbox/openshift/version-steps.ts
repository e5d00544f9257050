import semver from "semver";
import { findCondition } from "../../api/conditions.ts";
import { digestOf } from "../../api/json.ts";
import type { ClusterVersion, ClusterVersionStatus, OpenShiftRelease } from "../../api/upgrade/cluster-version.ts";
import { isMulti, multiOf, offersFrom, releaseOf, versionIn } from "./releases.ts";
import { requestedFailureOf } from "./simulation.ts";

type History = ClusterVersionStatus["history"];
type ConditionState = { status: string; reason?: string; message?: string };
type Conditions = Record<string, ConditionState | undefined>;

const manifests = 800;
const manifestsPerStep = 400;

/** A ClusterVersion's status one step on. It returns the same status once there is nothing to do. */
export function nextVersionStatus(
  object: ClusterVersion,
  installed: string,
  now: string,
  openGatesAt: (version: string) => readonly string[] = () => [],
): ClusterVersionStatus {
  const before = object.status?.conditions ?? [];
  const { version, image } = releaseOf(installed);
  const born: History = [{ state: "Completed", version, image, verified: true, startedTime: now, completionTime: now }];
  const upgradeable = ({ version: at }: History[number]): ConditionState | undefined => {
    const gates = openGatesAt(at);
    if (gates.length > 0) return { ...adminAck, message: `${adminAck.message}: ${gates.join(", ")}` };
    return requestedFailureOf(object) === "not-upgradeable" ? adminAck : undefined;
  };
  const past = object.status?.history ?? born;
  const accepted = accept(object, past, now, upgradeable(past[0] as History[number]) === undefined);
  const { history, conditions } = roll(object, accepted.history, now);

  const latest = history[0] as History[number];
  const { channel } = object.spec;
  const offers = channel ? offersFrom(latest.version, channel, isMulti(latest.image)) : undefined;
  const all: Conditions = {
    RetrievedUpdates: offers
      ? { status: "True" }
      : { status: "False", reason: channel ? "VersionNotFound" : "NoChannel" },
    Upgradeable: upgradeable(latest),
    ReleaseAccepted: {
      status: "True",
      reason: "PayloadLoaded",
      message: `Payload loaded version="${latest.version}" architecture="${isMulti(latest.image) ? "Multi" : "amd64"}"`,
    },
    ...conditions,
    ...accepted.conditions,
  };
  return {
    observedGeneration: object.metadata.generation ?? 0,
    versionHash: digestOf(latest.image),
    desired: {
      ...releaseOf(latest.version),
      image: latest.image,
      ...(isMulti(latest.image) && { architecture: "Multi" }),
    },
    availableUpdates: offers?.available.length ? offers.available : null,
    conditionalUpdates: (offers?.conditional ?? []).map((release) => withRisk(release, history.at(-1)?.startedTime)),
    history,
    conditions: Object.entries(all).flatMap(([type, said]) => {
      const earlier = findCondition(before, type);
      const lastTransitionTime = earlier && earlier.status === said?.status ? earlier.lastTransitionTime : now;
      return said ? [{ type, ...said, lastTransitionTime }] : [];
    }),
  };
}

const adminAck: ConditionState = {
  status: "False",
  reason: "AdminAckRequired",
  message: "An administrator must consent first",
};

/** Finds, fetches and checks the release that the spec asks for. */
function accept(
  object: ClusterVersion,
  history: History,
  now: string,
  isUpgradeable: boolean,
): { history: History; conditions?: Conditions } {
  const { channel = "", desiredUpdate: { version, image: stated, force = false, architecture } = {} } = object.spec;
  const [latest, ...older] = history as [History[number], ...History];
  const isMigrating = architecture === "Multi" && !isMulti(latest.image);
  const wanted = isMigrating ? latest.version : version || (stated && versionIn(stated));
  if (!wanted || (wanted === latest.version && !isMigrating)) return { history };

  const offered = isMigrating
    ? [multiOf(releaseOf(wanted))]
    : offersFrom(latest.version, channel, isMulti(latest.image))?.available;
  const image = stated || offered?.find((release) => release.version === wanted)?.image;
  // A version that the cluster once ran is valid without an image, and starts nothing.
  if (!image && history.some((entry) => entry.version === wanted)) return { history };
  if (!image || !semver.valid(wanted)) {
    const message = `The cluster version is invalid: spec.desiredUpdate.version: Invalid value: "${wanted}": when image is empty the update must be an available update`;
    const stopped = `Stopped at ${latest.version}: the cluster version is invalid`;
    const reason = "InvalidClusterVersion";
    return {
      history,
      conditions: {
        Invalid: { status: "True", reason, message },
        Progressing: { status: "False", reason, message: stopped },
      },
    };
  }

  const release = `version="${wanted}" image="${image}"`;
  if (!findCondition(object.status?.conditions, "ReleaseAccepted")?.message?.includes(release)) {
    const message = `Retrieving and verifying payload ${release}`;
    return { history, conditions: { ReleaseAccepted: { status: "Unknown", reason: "RetrievePayload", message } } };
  }
  const [reason, why] = refusal(object, latest, { version: wanted, image }, isUpgradeable) ?? [];
  if (reason)
    return { history, conditions: { ReleaseAccepted: { status: "False", reason, message: `${why}: ${release}` } } };
  const entry = { state: "Partial", version: wanted, image, verified: !force, startedTime: now, completionTime: null };
  return { history: [entry, { ...latest, completionTime: latest.completionTime ?? now }, ...older].slice(0, 100) };
}

function refusal(
  object: ClusterVersion,
  { version: from, image: running }: Pick<OpenShiftRelease, "version" | "image">,
  { version: to, image }: Pick<OpenShiftRelease, "version" | "image">,
  isUpgradeable: boolean,
): [string, string] | undefined {
  if (requestedFailureOf(object) === "refused") return ["RetrievePayload", "The release could not be retrieved"];
  if ((versionIn(image) ?? to) !== to) return ["VerifyPayloadVersion", "The image holds another version"];
  if (isMulti(running) && !isMulti(image))
    return ["PreconditionChecks", "A multi-architecture cluster cannot go back to one architecture"];
  if (object.spec.desiredUpdate?.force) return undefined;
  const minors = semver.minor(to) - semver.minor(from);
  if (semver.lt(to, from)) return ["PreconditionChecks", `The release is older than ${from}`];
  if (minors > 1) return ["PreconditionChecks", `The release is more than one minor version after ${from}`];
  if (minors > 0 && !isUpgradeable) return ["PreconditionChecks", "The cluster is not Upgradeable"];
  // Signatures are of digests.
  return image.includes("@") ? undefined : ["RetrievePayload", "An image that is named by a tag cannot be verified"];
}

/** Rolls out the newest entry of the history. */
function roll(object: ClusterVersion, history: History, now: string): { history: History; conditions: Conditions } {
  const [latest, ...older] = history as [History[number], ...History];
  const { version } = latest;
  const outcome = requestedFailureOf(object);
  const completed = history.find(({ state }) => state === "Completed")?.version;
  const saying = (Progressing: ConditionState, Failing: ConditionState = { status: "False" }) => ({
    history,
    conditions: { Available: { status: "True", message: `Done applying ${completed}` }, Progressing, Failing },
  });

  if (latest.state === "Completed") {
    if (outcome !== "degraded") return saying({ status: "False", message: `Cluster version is ${version}` });
    const failing = { status: "True", reason: "ClusterOperatorDegraded", message: "Cluster operator etcd is degraded" };
    return saying({ status: "False", message: `Error while reconciling ${version}: etcd is degraded` }, failing);
  }

  const working = (done: number): string =>
    `Working towards ${version}: ${done} of ${manifests} done (${Math.trunc((100 * done) / manifests)}% complete)`;
  const earlier = findCondition(object.status?.conditions, "Progressing")?.message ?? "";
  if (object.status?.history[0]?.image !== latest.image) return saying({ status: "True", message: working(0) });
  if (outcome === "failing") {
    const reason = "ClusterOperatorNotAvailable";
    const failing = { status: "True", reason, message: "Cluster operator etcd is not available" };
    return saying({ status: "True", reason, message: `Unable to apply ${version}: etcd is not available` }, failing);
  }
  if (outcome === "slow") {
    const slow = {
      status: "Unknown",
      reason: "SlowClusterOperator",
      message: "machine-config takes longer than usual",
    };
    return saying({ status: "True", message: `${working(manifestsPerStep)}, waiting on machine-config` }, slow);
  }
  const done = Number(/(\d+) of/.exec(earlier)?.[1] ?? 0) + manifestsPerStep;
  if (done < manifests) return saying({ status: "True", message: working(done) });
  return roll(object, [{ ...latest, state: "Completed", completionTime: now }, ...older], now);
}

function withRisk(
  release: OpenShiftRelease,
  lastTransitionTime: string | undefined,
): { release: OpenShiftRelease; [field: string]: unknown } {
  const [name, message] = ["SimulatedRisk", "The sandbox advises against this release."];
  return {
    release,
    risks: [{ name, message, url: "https://simulated.invalid/risk", matchingRules: [{ type: "Always" }] }],
    conditions: [{ type: "Recommended", status: "False", reason: name, message, lastTransitionTime }],
  };
}
