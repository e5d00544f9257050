import { firstFew } from "../../api/text.ts";
import { type ClusterVersionRow, notesOf, versionRowsOf } from "../../controllers/upgrade/versions.ts";
import type { State, VersionView } from "../model.ts";
import type { Observed } from "../observer.ts";

export function versionViewsOf(observed: Observed): VersionView[] {
  const { topologies, olderTopologies, classes, olderClasses } = observed;
  const rows = versionRowsOf({
    ...observed,
    topologies: topologies.length > 0 ? topologies : olderTopologies,
    classes: classes.length > 0 ? classes : olderClasses,
  });
  return rows.map((row) => {
    const { name, type, version, newest, channel, architecture, offered, upgradeable } = row;
    return {
      ...{ name, type, version, newest, channel, architecture },
      ...stateOf(row),
      offered: offered && (firstFew(offered, 2, ", ") || "None"),
      upgradeable: upgradeable === undefined ? undefined : upgradeable ? "Yes" : "No",
      message: notesOf(row),
    };
  });
}

function stateOf({ isBehind, version, newest }: ClusterVersionRow): State {
  if (isBehind) return { label: "Behind", tone: "warn" };
  return version && newest ? { label: "Current", tone: "good" } : { label: "Not compared", tone: "idle" };
}
