import semver from "semver";
import { findCondition } from "../../api/conditions.ts";
import { digestOf } from "../../api/json.ts";
import type { ClusterVersion, ClusterVersionStatus, OpenShiftRelease } from "../../api/upgrade/cluster-version.ts";
import { offersFrom, releaseOf, versionIn } from "./releases.ts";
import { requestedFailureOf } from "./simulation.ts";

type History = ClusterVersionStatus["history"];
type ConditionState = { status: string; reason?: string; message?: string };
type Conditions = Record<string, ConditionState | undefined>;

const manifests = 800;
const manifestsPerStep = 400;

/** A ClusterVersion's status one step on. It returns the same status once there is nothing to do. */
export function nextVersionStatus(object: ClusterVersion, installed: string, now: string): ClusterVersionStatus {
  const before = object.status?.conditions ?? [];
  const { version, image } = releaseOf(installed);
  const born: History = [{ state: "Completed", version, image, verified: true, startedTime: now, completionTime: now }];
  const accepted = accept(object, object.status?.history ?? born, now);
  const { history, conditions } = roll(object, accepted.history, now);

  const latest = history[0] as History[number];
  const { channel } = object.spec;
  const offers = channel ? offersFrom(latest.version, channel) : undefined;
  const all: Conditions = {
    RetrievedUpdates: offers
      ? { status: "True" }
      : { status: "False", reason: channel ? "VersionNotFound" : "NoChannel" },
    Upgradeable: requestedFailureOf(object) === "not-upgradeable" ? adminAck : undefined,
    ReleaseAccepted: { status: "True", reason: "PayloadLoaded", message: `Payload loaded version="${latest.version}"` },
    ...conditions,
    ...accepted.conditions,
  };
  return {
    observedGeneration: object.metadata.generation ?? 0,
    versionHash: digestOf(latest.image),
    desired: { ...releaseOf(latest.version), image: latest.image },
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
function accept(object: ClusterVersion, history: History, now: string): { history: History; conditions?: Conditions } {
  const { channel = "", desiredUpdate: { version, image: stated, force = false } = {} } = object.spec;
  const [latest, ...older] = history as [History[number], ...History];
  const wanted = version || (stated && versionIn(stated));
  if (!wanted || wanted === latest.version) return { history };

  const known = [...(offersFrom(latest.version, channel)?.available ?? []), ...history];
  const image = stated || known.find((release) => release.version === wanted)?.image;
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
  const [reason, why] = refusal(object, latest.version, wanted, image) ?? [];
  if (reason)
    return { history, conditions: { ReleaseAccepted: { status: "False", reason, message: `${why}: ${release}` } } };
  const entry = { state: "Partial", version: wanted, image, verified: !force, startedTime: now, completionTime: null };
  return { history: [entry, { ...latest, completionTime: latest.completionTime ?? now }, ...older].slice(0, 100) };
}

function refusal(object: ClusterVersion, from: string, to: string, image: string): [string, string] | undefined {
  if (requestedFailureOf(object) === "refused") return ["RetrievePayload", "The release could not be retrieved"];
  if ((versionIn(image) ?? to) !== to) return ["VerifyPayloadVersion", "The image holds another version"];
  if (object.spec.desiredUpdate?.force) return undefined;
  const minors = semver.minor(to) - semver.minor(from);
  if (semver.lt(to, from)) return ["PreconditionChecks", `The release is older than ${from}`];
  if (minors > 1) return ["PreconditionChecks", `The release is more than one minor version after ${from}`];
  if (minors > 0 && requestedFailureOf(object) === "not-upgradeable")
    return ["PreconditionChecks", "The cluster is not Upgradeable"];
  return undefined;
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
  if (object.status?.history[0]?.version !== version) return saying({ status: "True", message: working(0) });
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
