import type { KubeObject } from "../api/object.ts";
import { compileSelector, parseSelector } from "../api/selector.ts";
import type { Selection } from "./client.ts";

/** Which objects a list would return, for objects that no server holds. Of fields it knows only the name. */
export function compileSelection(selection: Selection): (object: KubeObject) => boolean {
  const { namespace, labelSelector, fieldSelector } = selection;
  const hasLabels = compileSelector((labelSelector && parseSelector(labelSelector)) || {}, "labelSelector");
  const name = /^metadata\.name=(.*)$/.exec(fieldSelector ?? "")?.[1];
  return ({ metadata }) =>
    (!namespace || metadata.namespace === namespace) && (!name || metadata.name === name) && hasLabels(metadata.labels);
}
