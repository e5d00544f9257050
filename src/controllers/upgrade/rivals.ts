import { hasEnded, type ManagedClustersUpgrade } from "../../api/upgrade/managed-clusters-upgrade.ts";
import { holderName } from "./decide.ts";
import { failedPhase, type Member, membersIn } from "./member.ts";

/** The clusters that other upgrades have yet to finish, each with one such upgrade. */
export function rivalsOf(upgrade: ManagedClustersUpgrade, all: readonly ManagedClustersUpgrade[]): Map<string, string> {
  const others = all.filter((other) => holderName(other) !== holderName(upgrade) && !hasEnded(other));
  return new Map(
    others.flatMap((other) => {
      const { approveAllUpgrades, include } = other.spec?.ocpOperators ?? {};
      const lastPhase = approveAllUpgrades || include?.length ? "operators" : "platform";
      const isOpen = (member: Member): boolean => !failedPhase(member) && member[lastPhase].state !== "Completed";
      return membersIn(other).flatMap((member) => (isOpen(member) ? [[member.name, holderName(other)] as const] : []));
    }),
  );
}
