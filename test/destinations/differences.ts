import { expect } from "vitest";

const conflict = { second: expect.stringMatching(/^Conflict: /), data: { first: "1" }, sameUid: true };

/**
 * Where a destination breaks a promise, by destination and scenario. `instead` says what happens, and `observed` is
 * what the scenario's `expectOutcome` must then see.
 */
export const differences = {
  local: {},
  agent: {},
  works: {
    "an object as large as the API server accepts is delivered": {
      instead: "An object that does not fit into one work is refused.",
      observed: [expect.stringMatching(/^LimitExceeded: .*that a ManifestWork can carry/), undefined],
    },
    "what a Namespace or a CRD would take with it is listed, and what was not listed stays": {
      instead: "The hub cannot list the contents, so the agent leaves a Namespace or a CRD that has any.",
      observed: { first: [false, false], second: "Ready", claims: ["late", "listed"] },
    },
    "an image set in use is hidden instead of pruned": {
      instead: "The set is deleted although a ClusterDeployment names it.",
      observed: "deleted",
    },
    "an object is taken over from a paused Subscription": {
      instead: "The second Subscription keeps its conflict.",
      observed: conflict,
    },
    "reconcile-option mergeAndOwn takes an object from an active Subscription": {
      instead: "The option has no effect, and the second Subscription gets a conflict.",
      observed: conflict,
    },
    "a pause stops repair": {
      instead: "The agent goes on repairing the works that it has.",
      observed: { key: "value" },
    },
    "drift: report names the drift and leaves it": {
      instead: "The setting is refused, and the agent goes on repairing.",
      observed: { readiness: expect.stringMatching(/^InvalidSubscription: .*drift/), data: { key: "value" } },
    },
    "reconcile-option replace removes a field added by hand": {
      instead: "The option has no effect, and the field stays.",
      observed: ["ADDED"],
    },
    "a hand-off field keeps its live value until Git's changes": {
      instead: "The agent sets the field back to Git's value.",
      observed: "release:1",
    },
    "an autoscaler's replicas stay through a commit": {
      instead: "The agent sets the replicas back to Git's value.",
      observed: 2,
    },
    "ignore-fields leaves the other fields under repair": {
      instead: "No field of the object is repaired until its manifest changes.",
      observed: "example/edited",
    },
    "a deleted object of a cluster kind is not created again": {
      instead: "The agent creates it again.",
      observed: ["pool"],
    },
  },
};
