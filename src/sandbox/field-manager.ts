/** The field manager of every simulator. */
export const manager = "sandbox-simulator";
export const asSimulator = { manager };
