const builtInDraft = /^https?:\/\/json-schema\.org\/(draft-0[467]\/|draft\/(2019-09|2020-12)\/)?schema#?$/;

/** Whether Helm could check values against this schema only by reading a URL or a file of this machine. */
export function refersOutside(schema: Buffer): boolean {
  let found = false;
  try {
    JSON.parse(schema.toString().replace(/^\ufeff/, ""), (key, value: unknown) => {
      if (typeof value !== "string") return value;
      if (/^\$(ref|dynamicRef|recursiveRef)$/.test(key) && !value.startsWith("#")) found = true;
      if (key === "$schema" && !builtInDraft.test(value)) found = true;
      return value;
    });
  } catch {
    return true;
  }
  return found;
}
