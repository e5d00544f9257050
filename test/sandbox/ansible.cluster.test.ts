import { afterAll, beforeAll, expect, inject, test } from "vitest";
import { ansibleJobs, ansibleOutcome } from "../../src/api/ansible-job.ts";
import { typeMeta } from "../../src/api/object.ts";
import { simulateAnsible } from "../../src/sandbox/ansible.ts";
import { fateAnnotation } from "../../src/sandbox/outcome.ts";
import { eventually } from "../support/eventually.ts";
import { connect } from "../support/plane.ts";

const cluster = connect(inject("plane").kubeconfig);
let stop = null;
beforeAll(async () => {
  stop = await simulateAnsible(cluster);
});
afterAll(() => stop().then(() => cluster.close()));

const launch = (spec) =>
  cluster.client.create(ansibleJobs, {
    ...typeMeta(ansibleJobs),
    metadata: { namespace: "default", generateName: "hook-" },
    spec,
  });
const read = ({ metadata }) => cluster.client.get(ansibleJobs, metadata);

test.each([
  [{ job_template_name: "Demo Job Template" }, "succeeded"],
  [{ workflow_template_name: "A failing workflow" }, "failed"],
  [{ job_template_name: "backoff" }, "failed"],
])("%j has %s", async (spec, state) => {
  const job = await launch(spec);
  await eventually(async () => expect(ansibleOutcome(await read(job)).state).toBe(state));
});

test("a job hangs until its annotation lets it end", async () => {
  const job = await launch({ job_template_name: "never-ready", extra_vars: { nested: { size: 2 } } });
  await eventually(async () => expect((await read(job)).status.ansibleJobResult.status).toBe("running"));
  await cluster.client.patch(ansibleJobs, job.metadata, { metadata: { annotations: { [fateAnnotation]: "ready" } } });
  await eventually(async () => expect(ansibleOutcome(await read(job)).state).toBe("succeeded"));
  expect((await read(job)).spec.extra_vars).toEqual({ nested: { size: 2 } });
});
