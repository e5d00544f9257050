import { expect, inject, onTestFinished, test } from "vitest";
import { signingRequests } from "../../../src/api/builtin.ts";
import { agentSubject } from "../../../src/api/registration/identity.ts";
import { CertificateRequester } from "../../../src/controllers/registration/agent/certificate-requester.ts";
import { approveRequest } from "../../../src/kube/signing-requests.ts";
import { eventually } from "../../support/eventually.ts";
import { manualClock } from "../../support/manual-clock.ts";
import { connect } from "../../support/plane.ts";

test("a request that is approved and never signed is explained, and not made again", async () => {
  const cluster = connect(inject("plane").kubeconfig);
  const clock = manualClock();
  const hub = { client: cluster.client, watches: cluster.watches, log: cluster.log, clock };
  const requester = new CertificateRequester(() => {});
  const wanted = {
    clusterName: "unsigned",
    subject: agentSubject("unsigned", "a1"),
    signerName: "example.test/absent",
  };
  const { request: name } = await requester.advance(hub, wanted);
  onTestFinished(async () => {
    requester.reset();
    await cluster.client.delete(signingRequests, { name });
    await cluster.close();
  });

  await approveRequest(cluster.client, await cluster.client.get(signingRequests, { name }), "Test", "by the test");
  await eventually(async () => expect(await requester.advance(hub, wanted)).toMatchObject({ state: "paused" }));
  await clock.advance(30_000);
  const { message } = await requester.advance(hub, wanted);
  expect(message).toContain(`${name} is approved, but the hub has not signed it`);
  expect(message).toContain("example.test/absent");
});
