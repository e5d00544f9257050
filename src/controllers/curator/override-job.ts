import { z } from "zod";
import { currentHookCondition, jobCondition } from "../../api/curator/keys.ts";
import { type CurationStep, conditionTypeOf, isStepName, stepNames } from "../../api/curator/steps.ts";
import { Problem } from "../../api/problem.ts";
import { anyObject, stringMap } from "../../api/schema.ts";

type Fields = Readonly<Record<string, unknown>>;

export interface FlowStep extends CurationStep {
  /** The whole of a user's own container, or the fields that may be overridden on a built-in step. */
  readonly container?: Fields;
}

/** The steps of a Job, and what an overrideJob adds to it. */
export interface Flow {
  readonly steps: readonly FlowStep[];
  readonly metadata?: z.infer<typeof metadata> | undefined;
  readonly podMetadata?: z.infer<typeof metadata> | undefined;
  readonly jobSpec?: Fields;
  readonly podSpec?: Fields;
}

const metadata = z.object({ labels: stringMap, annotations: stringMap }).partial();

const container = z.looseObject({
  name: z.string().regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, "must be a DNS label"),
  command: z.array(z.string()).optional(),
  args: z.array(z.string()).optional(),
  securityContext: anyObject.optional(),
  ports: z.array(anyObject).optional(),
  volumeMounts: z.array(z.looseObject({ name: z.string() })).optional(),
});

const containers = z.array(container).max(64).default([]);

const overrideJob = z.object({
  metadata: metadata.optional(),
  spec: z.looseObject({
    template: z.object({
      metadata: metadata.optional(),
      spec: z.looseObject({
        initContainers: containers,
        containers,
        volumes: z.array(z.looseObject({ name: z.string() })).default([]),
      }),
    }),
  }),
});

type Container = z.infer<typeof container>;

const scheduling = ["nodeSelector", "tolerations", "affinity", "imagePullSecrets"];

function pick(fields: Fields, names: readonly string[]): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([name]) => names.includes(name)));
}

function invalid(message: string): Problem {
  return new Problem("InvalidOverrideJob", message);
}

/**
 * Takes from an overrideJob only what is listed here. A step's image and command are ours, and so are its environment,
 * mounts and probes, any of which could make it run something else.
 */
export function readOverrideJob(declared: unknown, field: string, cluster: string, allowOwnContainers: boolean): Flow {
  const parsed = overrideJob.safeParse(declared);
  if (!parsed.success) {
    const [issue] = parsed.error.issues;
    throw invalid(`${[field, ...(issue?.path ?? [])].join(".")}: ${issue?.message}`);
  }
  const { template, ...jobSpec } = parsed.data.spec;
  const volumes = template.spec.volumes.filter((volume) => volume.hostPath === undefined);
  const hostVolumes = template.spec.volumes.filter((volume) => !volumes.includes(volume)).map(({ name }) => name);

  const toStep = (each: Container): FlowStep => {
    const where = `${field}: the container ${each.name}`;
    const [program = "", ...rest] = [...(each.command ?? []), ...(each.args ?? [])];
    const words = program === "./curator" ? rest : program === "fleetsync" && rest[0] === "curate" && rest.slice(1);
    if (words) return builtIn(each, words, cluster, where);
    if (!allowOwnContainers) {
      throw invalid(
        `${where} does not run "fleetsync curate STEP"; other containers need the hub's flag --allow-curator-containers`,
      );
    }
    if (each.restartPolicy !== undefined) throw invalid(`${where} is a sidecar, but every container must end`);
    return { name: each.name, container: restricted(each, hostVolumes) };
  };
  const steps = [...template.spec.initContainers, ...template.spec.containers]
    .map(toStep)
    .filter(({ action }) => action !== "done");
  if (steps.length === 0) throw invalid(`${field} has no steps; list them in spec.template.spec.initContainers`);
  const types = ["done", jobCondition, currentHookCondition, ...steps.map(({ name }) => conditionTypeOf(name))];
  const taken = types.find((type, index) => types.indexOf(type) < index);
  if (taken) throw invalid(`${field}: the name ${taken} is taken; rename that container`);

  const hasOwn = steps.some(({ action }) => !action);
  return {
    steps,
    metadata: parsed.data.metadata,
    podMetadata: template.metadata,
    jobSpec: pick(jobSpec, ["ttlSecondsAfterFinished", "activeDeadlineSeconds"]),
    podSpec: { ...pick(template.spec, scheduling), ...(hasOwn && volumes.length > 0 && { volumes }) },
  };
}

function builtIn(declared: Container, words: readonly string[], cluster: string, where: string): FlowStep {
  const [word = "", target = cluster, ...extra] = words;
  const action = word === "complete" ? "done" : word;
  if (!isStepName(action))
    throw invalid(`${where} names the step "${word}", which is not one of ${stepNames.join(", ")}`);
  if (target !== cluster || extra.length > 0) throw invalid(`${where} may name only a step and the cluster ${cluster}`);
  return { name: declared.name, action, container: pick(declared, ["resources"]) };
}

/** A user's container, without privileges, ports or host mounts. */
function restricted(declared: Container, hostVolumes: readonly string[]): Fields {
  const harmless = ["runAsUser", "runAsGroup", "runAsNonRoot", "readOnlyRootFilesystem"];
  return {
    ...declared,
    ports: undefined,
    volumeMounts: declared.volumeMounts?.filter(({ name }) => !hostVolumes.includes(name)),
    securityContext: {
      ...pick(declared.securityContext ?? {}, harmless),
      allowPrivilegeEscalation: false,
      capabilities: { drop: ["ALL"] },
    },
  };
}
