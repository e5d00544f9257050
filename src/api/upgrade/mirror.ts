const registry = "quay.io";
const repository = "openshift-release-dev/ocp-release";

/**
 * One of OpenShift's own release images, as `--release-mirror` has it. A mirror that is only a host replaces the
 * registry, and one with a path the whole repository. Any other image stays as it is.
 */
export function mirrored(image: string, mirror: string | undefined): string {
  const original = `${registry}/${repository}`;
  if (!mirror || !image.startsWith(original) || !/^[:@]/.test(image.slice(original.length))) return image;
  return `${mirror.includes("/") ? mirror : `${mirror}/${repository}`}${image.slice(original.length)}`;
}

export function isMirror(text: string): boolean {
  return /^[a-z0-9][a-z0-9.-]*(:\d{1,5})?(\/[a-z0-9][a-z0-9._-]*)*$/.test(text);
}
