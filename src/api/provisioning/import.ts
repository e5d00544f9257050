/** The annotations and the condition of a ManagedCluster's import. */

export const importAnnotations = {
  /** The one namespace whose objects may stand for the cluster. */
  from: "fleetsync.io/import-from",
  /** The UID of the object that the cluster was imported from. Any other value asks for an import. */
  imported: "fleetsync.io/imported",
} as const;

export const importUnderWay = "pending";
export const importCondition = "Imported";
