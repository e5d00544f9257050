import type { DashboardSnapshot, Details } from "../model.ts";

/** What the user has chosen on the present screen. */
export interface Choices {
  filter: string;
  isTroubleOnly: boolean;
  /** How many rows of each long list are shown. */
  readonly limits: Map<string, number>;
  /** The grid's current cell, by name so that it stays put when rows move. */
  cell: { row?: string; column?: string };
  firstRow: number;
  copied?: string;
}

export interface PageState {
  snapshot?: DashboardSnapshot;
  /** The stream from `fleetsync ui` has broken. */
  isDisconnected: boolean;
  details?: { readonly key: string; readonly value?: Details; readonly error?: string };
  choices: Choices;
}

export function freshChoices(): Choices {
  return { filter: "", isTroubleOnly: false, limits: new Map(), cell: {}, firstRow: 0 };
}

export const state: PageState = { isDisconnected: false, choices: freshChoices() };

let draw = (): void => {};

export function onChange(listener: () => void): void {
  draw = listener;
}

export function update(changes: Partial<PageState>): void {
  Object.assign(state, changes);
  draw();
}

export function choose(changes: Partial<Choices>): void {
  update({ choices: { ...state.choices, ...changes } });
}

/** Whether one of these texts holds what is typed in the filter. */
export function matches(...texts: (string | undefined)[]): boolean {
  const wanted = state.choices.filter.trim().toLowerCase();
  return texts.some((text) => text?.toLowerCase().includes(wanted));
}
