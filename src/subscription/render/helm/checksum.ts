import { digestOf } from "../../../api/json.ts";
import type { KubeObject } from "../../../api/object.ts";
import { confidentialMarkOf } from "../../../apply/rules/confidential.ts";
import { referencesIn } from "../../../apply/rules/config-in-use.ts";
import { generatedValuesOf, withoutGenerated } from "../../../apply/rules/generated-values.ts";
import type { Manifest } from "../../../manifest/manifest.ts";

/**
 * Stands in for a checksum that covers generated values, so that pods still restart when their configuration changes.
 * Charts take checksums of whole templates, so what shares a file with the workload's configuration counts too.
 */
export function stableChecksum(workload: KubeObject, marked: readonly Manifest[]): string {
  const configuration = marked.filter(({ object }) => ["Secret", "ConfigMap"].includes(object.kind));
  const withSameFiles = (chosen: readonly Manifest[]): Manifest[] => {
    const files = new Set(chosen.map(({ origin }) => origin.file));
    return configuration.filter(({ origin }) => files.has(origin.file));
  };
  const isGenerated = ({ object }: Manifest): boolean => generatedValuesOf(object).length > 0;

  const references = new Set(referencesIn(workload.spec, ""));
  const referenced = configuration.filter(
    ({ object: { kind, metadata } }) =>
      metadata.namespace === workload.metadata.namespace && references.has(`${kind}/${metadata.name}`),
  );
  const near = withSameFiles(referenced);
  // If nothing there is generated, the checksum is of something that the pods find by other means.
  const covered = near.some(isGenerated) ? near : withSameFiles([...referenced, ...configuration.filter(isGenerated)]);
  return digestOf(
    covered.map(({ object }) => {
      const { data, stringData, binaryData } = withoutGenerated(object);
      return { data, stringData, binaryData, nonce: confidentialMarkOf(object)?.nonce };
    }),
  );
}
