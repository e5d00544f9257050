import { namespaces } from "../../api/builtin.ts";
import { isOfKind, type KubeObject, type ObjectRef, refOf, typeMeta } from "../../api/object.ts";

/** An OpenShift Project is a view of the Namespace of its name. It cannot be applied, and takes no new label. */

const project = { group: "project.openshift.io", kind: "Project" };

export function withProjectAsNamespace(object: KubeObject): KubeObject {
  return isOfKind(refOf(object), project) ? { ...object, ...typeMeta(namespaces) } : object;
}

/** The Project that shows this Namespace. It bears the Namespace's marks, and deleting it deletes the Namespace. */
export function projectOf(namespace: ObjectRef): ObjectRef {
  return { ...namespace, ...project };
}
