import fc from "fast-check";
import { expect, test } from "vitest";
import { clientSigner } from "../../../src/api/builtin.ts";
import { agentSubject } from "../../../src/api/registration/identity.ts";
import { clusterLabels } from "../../../src/api/registration/keys.ts";
import { createRequest } from "../../../src/api/x509.ts";
import { decideOnRequests } from "../../../src/controllers/import/bootstrap-accounts.ts";
import { decideImport, decideWithoutTrust } from "../../../src/controllers/import/decide.ts";

const source = (namespace, idle) => ({
  kind: "HostedCluster",
  namespace,
  name: "east",
  uid: namespace,
  secret: "admin",
  ...idle,
});
const cluster = ({ record, joined, accepted = true, shown, deletionTimestamp } = {}) => ({
  metadata: { name: "east", deletionTimestamp, annotations: record && { "fleetsync.io/imported": record } },
  spec: { hubAcceptsClient: accepted },
  status: {
    conditions: [
      ...(joined ? [{ type: "ManagedClusterJoined", status: "True" }] : []),
      ...(shown ? [{ type: "Imported", status: shown }] : []),
    ],
  },
});
const outcome = (state, sources, allowed = sources) => {
  const decision = decideWithoutTrust(cluster(state), sources) ?? decideImport(cluster(state), sources, allowed);
  return decision.condition?.reason ?? decision.action;
};

test.each([
  ["a provisioned cluster", {}, [source("a")], "import"],
  ["one that no installer knows", {}, [], "idle"],
  ["one without a kubeconfig", {}, [source("a", { secret: undefined })], "WaitingForProvisioning"],
  ["one that is not accepted", { accepted: false }, [source("a")], "WaitingForAcceptance"],
  ["one that is being deleted", { deletionTimestamp: "now" }, [source("a")], "idle"],
  ["one with two objects", {}, [source("a"), source("b")], "Ambiguous"],
  ["one that joined by hand", { joined: true }, [source("a")], "idle"],
  ["one that joined by hand while it waited", { joined: true, shown: "False" }, [source("a")], "NotNeeded"],
  ["one that joined in mid-import", { joined: true, record: "pending" }, [source("a")], "import"],
  ["an imported one, beside a namesake", { joined: true, record: "a" }, [source("a"), source("b")], "Imported"],
  ["an imported one that was destroyed", { joined: true, record: "a", shown: "True" }, [], "idle"],
  ["a rebuilt one", { joined: true, record: "old" }, [source("a")], "import"],
  ["one destroyed in mid-import", { record: "pending" }, [], "NoSource"],
])("the decision for %s", (_what, state, sources, expected) => {
  expect(outcome(state, sources)).toBe(expected);
});

test("objects that are not allowed neither cause an import nor prevent one", () => {
  const state = fc.record({
    joined: fc.boolean(),
    accepted: fc.boolean(),
    record: fc.constantFrom(undefined, "pending", "old"),
  });
  const planted = fc
    .uniqueArray(fc.constantFrom("x", "y", "z"), { minLength: 1 })
    .map((names) => names.map((name) => source(name)));
  const property = fc.property(state, planted, (given, others) => {
    const own = [source("a")];
    expect(outcome(given, others, [])).not.toBe("import");
    expect(outcome(given, [...others, ...own], own)).toBe(outcome(given, own));
  });
  fc.assert(property, { seed: 1 });
});

test("only an account's first request, for the agent that was seen, is approved", async () => {
  const request = async (subject, type) => ({
    metadata: { labels: { [clusterLabels.clusterName]: "east" } },
    spec: { request: btoa((await createRequest(subject)).request), signerName: clientSigner },
    status: { conditions: type ? [{ type }] : [] },
  });
  const own = agentSubject("east", "one");
  const [pending, approved, denied] = await Promise.all(
    [undefined, "Approved", "Denied"].map((type) => request(own, type)),
  );
  const judge = (requests, id = "one") => decideOnRequests(requests, id).action;

  expect(judge([pending])).toBe("approve");
  expect(judge([pending], "two")).toBe("wait");
  expect(judge([await request(agentSubject("west", "one"))])).toBe("wait");
  expect(judge([await request({ ...own, groups: [...own.groups, "system:masters"] })])).toBe("wait");
  expect(judge([approved])).toBe("wait");
  expect(judge([approved, pending])).toBe("reissue");
  expect(judge([pending, pending])).toBe("reissue");
  expect(judge([denied, pending])).toBe("stop");
});
