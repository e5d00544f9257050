import type { Access } from "../access.ts";
import { type OciAddress, tagOfVersion } from "./address.ts";
import { chartLayerOf } from "./layers.ts";
import { parseManifest } from "./manifest.ts";
import { digestOfBlob, Registry, registryUrl } from "./registry.ts";

/**
 * Downloads a chart that the index at `indexUrl` lists by an `oci://` URL. Of the index's credentials, a registry at
 * another origin gets only a Docker login that names it.
 */
export async function pullListedChart(
  address: OciAddress,
  version: string,
  indexUrl: URL,
  access: Access,
): Promise<{ archive: Buffer; manifestDigest: string }> {
  const isSameOrigin = registryUrl(address, access).origin === indexUrl.origin;
  const credentials = isSameOrigin ? access.credentials : { registryLogins: access.credentials.registryLogins };
  const registry = new Registry(address, { ...access, credentials });
  try {
    const manifest = await registry.manifest(address.reference ?? encodeURIComponent(tagOfVersion(version)));
    const archive = await registry.blob(chartLayerOf(parseManifest(manifest)));
    return { archive, manifestDigest: digestOfBlob(manifest) };
  } finally {
    registry.close();
  }
}
