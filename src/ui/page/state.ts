import type { DashboardSnapshot, Details } from "../model.ts";
import { filtered, type SearchTexts } from "./filter.ts";
import type { PageRoute } from "./route.ts";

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
  /** Of the last few Subscriptions that were opened, so that Back finds a page as long as it was. */
  readonly details: Map<string, { readonly value?: Details; readonly error?: string }>;
  page: Pick<PageRoute, "screen" | "subject">;
  choices: Choices;
}

export function freshChoices(): Choices {
  return { filter: "", isTroubleOnly: false, limits: new Map(), cell: {}, firstRow: 0 };
}

export const state: PageState = {
  isDisconnected: false,
  details: new Map(),
  page: { screen: "", subject: "" },
  choices: freshChoices(),
};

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

/** The items that match what is typed in the filter. */
export function matching<T>(items: readonly T[], textsOf: (item: T) => SearchTexts): T[] {
  return filtered(items, state.choices.filter, textsOf);
}
