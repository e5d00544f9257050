import type { FleetRecord } from "../../api/inventory.ts";
import { asStored } from "../../api/json.ts";
import type { Inventory } from "../../apply/inventory/inventory.ts";

/** As the server would return it, so that an unchanged record is not written again. */
export function saveRecord(inventory: Inventory, record: FleetRecord | undefined): Promise<void> {
  inventory.record({ fleet: record && asStored(record) });
  return inventory.save();
}
