import { z } from "zod";
import type { CustomResourceDefinition } from "./builtin.ts";
import { isRecord, type KubeObject, type Resource, type ResourceOf } from "./object.ts";

export interface PrinterColumn {
  name: string;
  type: "string" | "date" | "boolean" | "integer";
  jsonPath: string;
  /** Above zero, the column shows only with `-o wide`. */
  priority?: number;
}

export interface KindDefinition<Schema extends z.ZodObject = z.ZodObject> extends Resource {
  /** The object's fields beside `apiVersion`, `kind` and `metadata`. */
  readonly schema: Schema;
  readonly shortNames?: string[];
  readonly columns?: PrinterColumn[];
  readonly statusSubresource?: boolean;
  /** Served beside `version`, which is stored. Nothing converts between them, so `schema` is the union of all. */
  readonly otherVersions?: Array<{ name: string; columns?: PrinterColumn[] }>;
}

export type ObjectOf<Kind extends KindDefinition> = KubeObject & z.infer<Kind["schema"]>;

export const ageColumn: PrinterColumn = { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" };

/** One definition gives a kind's TypeScript type, its address for the client, and its CRD. */
export function defineKind<Schema extends z.ZodObject>(
  definition: KindDefinition<Schema>,
): KindDefinition<Schema> & ResourceOf<KubeObject & z.infer<Schema>> {
  return definition;
}

/**
 * A field that the API server fills in. Its type stays optional, because the objects we
 * write leave it out, and so may a CRD that someone else installed.
 */
export function defaulted<Schema extends z.ZodType>(schema: Schema, value: z.input<Schema>): z.ZodOptional<Schema> {
  return schema.optional().meta({ default: value });
}

/** Kubernetes' IntOrString. `pattern` constrains the strings only. */
export function intOrString(pattern: string): z.ZodUnion<readonly [z.ZodInt, z.ZodString]> {
  return z.union([z.int(), z.string()]).meta({ "x-kubernetes-int-or-string": true, pattern });
}

/** A list whose items are told apart, and merged, by `keys`. */
export function listKeyedBy<Item extends z.ZodType>(item: Item, ...keys: string[]): z.ZodArray<Item> {
  return z.array(item).meta({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys });
}

export function crdName({ plural, group }: Resource): string {
  return `${plural}.${group}`;
}

/** The API server wants this statement on any CRD in a group of the Kubernetes project. */
const unapproved = { "api-approved.kubernetes.io": "unapproved, a stand-in that nothing acts on" };

export function crdOf(definition: KindDefinition): CustomResourceDefinition {
  const { group, version, kind, plural, shortNames, columns } = definition;
  const names = { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase(), shortNames };
  const versions = [{ name: version, columns }, ...(definition.otherVersions ?? [])].map((served) => ({
    name: served.name,
    served: true,
    storage: served.name === version,
    additionalPrinterColumns: served.columns ?? columns,
    subresources: definition.statusSubresource ? { status: {} } : undefined,
    schema: { openAPIV3Schema: structuralSchema(definition.schema) },
  }));
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: crdName(definition), annotations: group.endsWith(".k8s.io") ? unapproved : undefined },
    spec: { group, names, scope: definition.namespaced ? "Namespaced" : "Cluster", versions },
  };
}

/** In the schema rather than a label, so that it is lost when anyone installs another schema over ours. */
const signature = "This definition comes from fleetsync.";

export function isOurCrd(crd: CustomResourceDefinition): boolean {
  return JSON.stringify(crd.spec.versions).includes(signature);
}

function structuralSchema(schema: z.ZodObject): unknown {
  const generated = z.toJSONSchema(schema, {
    target: "openapi-3.0",
    io: "input",
    override: ({ jsonSchema }) => makeStructural(jsonSchema),
  });
  const envelope = { apiVersion: { type: "string" }, kind: { type: "string" }, metadata: { type: "object" } };
  const description = `${generated.description} ${signature}`;
  return { ...generated, description, properties: { ...envelope, ...generated.properties } };
}

/** Rewrites what zod emits into the subset of OpenAPI that the API server accepts. */
function makeStructural(node: Record<string, unknown>): void {
  const values = node.additionalProperties;
  if (isRecord(values) && values.type === undefined) {
    delete node.additionalProperties;
    node["x-kubernetes-preserve-unknown-fields"] = true;
  }
  if (node.minimum === Number.MIN_SAFE_INTEGER) delete node.minimum;
  if (node.maximum === Number.MAX_SAFE_INTEGER) delete node.maximum;
}
