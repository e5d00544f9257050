// Puts kustomize, Helm and sops into a folder, for the image: the sandbox's versions, checked against their checksums.
import { downloadRelease, releasesFor } from "../dist/sandbox/releases.js";

for (const release of releasesFor(process.platform, process.arch)) {
  if (["kustomize", "helm", "sops"].includes(release.program)) await downloadRelease(release, process.argv[2]);
}
