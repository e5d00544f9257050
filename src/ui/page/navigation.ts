import { hrefOf, parseRoute } from "./route.ts";
import { type Choices, freshChoices, state, update } from "./state.ts";

/** Where the user was on a screen, for Back and Forward. */
interface Place {
  readonly choices: Choices;
  readonly offsets: readonly ScrollToOptions[];
}

/** By the number that each entry of the browser's history has as its state. */
const places = new Map<number, Place>();
let entry: number | undefined;

function scrollers(): Element[] {
  return [...document.querySelectorAll("html, [role=grid]")];
}

export function followAddress(): void {
  history.scrollRestoration = "manual";
  // Two entries may have one address, and a move between those changes no hash.
  addEventListener("popstate", arrive);
  arrive();
}

function arrive(): void {
  const offsets = scrollers().map(({ scrollLeft, scrollTop }) => ({ left: scrollLeft, top: scrollTop }));
  if (entry !== undefined) places.set(entry, { choices: state.choices, offsets });
  entry = (history.state as number | null) ?? Math.random();
  history.replaceState(entry, "");
  const place = places.get(entry);
  const { filter, isTroubleOnly, ...page } = parseRoute(location.hash);
  update({ page, choices: { ...(place?.choices ?? freshChoices()), filter, isTroubleOnly } });
  for (const [index, scroller] of scrollers().entries())
    scroller.scrollTo(place?.offsets[index] ?? { left: 0, top: 0 });
  document.querySelector("h1")?.focus({ preventScroll: true });
}

/** Puts the filters in the address, so that a reload or a shared link shows the same. It adds no step to Back. */
export function updateAddress(): void {
  const href = hrefOf({ ...state.page, ...state.choices });
  if (href !== hrefOf(parseRoute(location.hash))) history.replaceState(entry, "", href);
}
