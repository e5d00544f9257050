import { parseXml, XmlElement } from "@rgrove/parse-xml";

export interface ListedObject {
  readonly key: string;
  /** Empty if the server gives none. */
  readonly etag: string;
  readonly size: number;
  /** Only where there is no ETag, so that uploading the same content again changes nothing. */
  readonly modified?: string;
}

/** One answer to ListObjectsV2. It throws unless the answer is whole and says whether more follows. */
export function parseListing(xml: Buffer): { objects: ListedObject[]; next?: string } {
  const root = rootOf(xml);
  const isTruncated = root?.name === "ListBucketResult" ? textOf(root, "IsTruncated") : "";
  if (!root || (isTruncated !== "true" && isTruncated !== "false"))
    throw new Error("its answer is not a whole listing of a bucket; check the URL");
  const next = isTruncated === "true" ? textOf(root, "NextContinuationToken") : undefined;
  if (next === "") throw new Error("its listing stops short and cannot be continued; it must support ListObjectsV2");
  return { objects: childrenOf(root, "Contents").map(objectOf), next };
}

/** The code of an error, such as `NoSuchBucket`. The rest may quote a request's credentials. */
export function errorCodeIn(xml: Buffer): string | undefined {
  const root = rootOf(xml);
  return root && /^\w{1,64}$/.exec(textOf(root, "Code"))?.[0];
}

function objectOf(element: XmlElement): ListedObject {
  const [key = "", etag = "", size = ""] = ["Key", "ETag", "Size"].map((name) => textOf(element, name));
  if (!key || !/^\d+$/.test(size)) throw new Error("its listing has an object without a key or a size");
  return { key, etag, size: Number(size), modified: etag ? undefined : textOf(element, "LastModified") };
}

function rootOf(xml: Buffer): XmlElement | undefined {
  try {
    return parseXml(xml.toString()).root ?? undefined;
  } catch {
    return undefined;
  }
}

function childrenOf({ children }: XmlElement, name: string): XmlElement[] {
  return children.filter((child): child is XmlElement => child instanceof XmlElement && child.name === name);
}

function textOf(parent: XmlElement, name: string): string {
  return childrenOf(parent, name)[0]?.text ?? "";
}
