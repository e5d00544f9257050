import { count } from "../../../api/text.ts";
import {
  type ClusterGroupView,
  type DashboardFleet,
  type DashboardSnapshot,
  isTrouble,
  worstFirst,
} from "../../model.ts";
import { type Child, h } from "../dom.ts";
import { seesEverything } from "../missing.ts";
import { clusterGroupsBar, emptyState, filterBox, heading, icon, paged } from "../parts.ts";
import { choose, state } from "../state.ts";
import { inspector, legend, lineSummary } from "./inspector.ts";
import { clusterGroupAt, type GridLine, type Matrix, matrixOf, subjectOf } from "./matrix.ts";

/** In pixels. Rows are placed by number, since only those near the view exist. */
const rowHeight = 32;
/** Scrolling draws again once in this many rows. */
const stride = 8;

let cached: { fleet: DashboardFleet; choice: string; matrix: Matrix } | undefined;

export function gridScreen(snapshot: DashboardSnapshot): Child {
  const { fleet } = snapshot;
  const { filter, isTroubleOnly, cell } = state.choices;
  const choice = `${isTroubleOnly} ${filter}`;
  if (cached?.fleet !== fleet || cached.choice !== choice)
    cached = { fleet, choice, matrix: matrixOf(fleet, filter, isTroubleOnly) };
  const { matrix } = cached;
  const { rows, columns, areClustersRows } = matrix;
  const start = startIn(matrix);
  const indexIn = (lines: readonly GridLine[], name: string | undefined, otherwise: number): number =>
    name === undefined
      ? otherwise
      : Math.max(
          lines.findIndex((line) => line.name === name),
          0,
        );
  const at = { row: indexIn(rows, cell.row, start.row), column: indexIn(columns, cell.column, start.column) };
  const [row, column] = [rows[at.row], columns[at.column]];
  const [clusters, subscriptions] = areClustersRows ? [rows, columns] : [columns, rows];
  const toggle = (): void => choose({ isTroubleOnly: !isTroubleOnly });
  return [
    heading(
      [
        "Grid",
        h(
          "span",
          { class: "quiet" },
          `${count(subscriptions.length, "Subscription")} on ${count(clusters.length, "cluster")}`,
        ),
      ],
      filterBox("Filter by cluster, set or Subscription"),
      h(
        "button",
        { type: "button", class: "button", "aria-pressed": isTroubleOnly, on: { click: toggle } },
        "Only trouble",
      ),
    ),
    row && column
      ? [h("div", { class: "panel matrix" }, grid(matrix, at), inspector(row, column)), legend()]
      : h("div", { class: "panel" }, withoutCells(snapshot, [...subscriptions, ...clusters])),
  ];
}

/** A Subscription can fail before it has any cluster, and a cluster before it has any Subscription. */
function withoutCells(snapshot: DashboardSnapshot, lines: readonly GridLine[]): Child {
  const { filter, isTroubleOnly } = state.choices;
  const troubled = lines.filter((line) => isTrouble(subjectOf(line)));
  const item = (line: GridLine): Element => h("li", { key: line.name }, lineSummary(line));
  if (troubled.length > 0) return paged("lines", troubled, 50, (shown) => h("ul", { class: "rows" }, shown.map(item)));
  if (!isTroubleOnly || filter) return emptyState("Nothing to show");
  if (!seesEverything(snapshot))
    return emptyState("No trouble in sight", "What the page can see may be incomplete or out of date.");
  return emptyState("No Subscription or cluster is in trouble");
}

interface Position {
  readonly row: number;
  readonly column: number;
}

/** The worst cell of the corner that is in view at first. */
function startIn({ rows, columns }: Matrix): Position {
  const cells = rows.slice(0, 5).flatMap((line, row) =>
    columns.slice(0, 2).flatMap((other, column) => {
      const clusterGroup = clusterGroupAt(line, other);
      return clusterGroup ? { row, column, tone: clusterGroup.tone } : [];
    }),
  );
  return cells.sort(worstFirst)[0] ?? { row: 0, column: 0 };
}

function grid(matrix: Matrix, at: Position): Element {
  const { rows, columns, areClustersRows } = matrix;
  const inView = Math.ceil(innerHeight / rowHeight);
  const first = Math.max(Math.min(state.choices.firstRow, rows.length - inView) - stride, 0);
  const isDrawn = (index: number): boolean =>
    index === at.row || (index >= first && index < first + inView + 3 * stride);
  const scroll = ({ target }: Event): void => {
    const firstRow = Math.floor((target as Element).scrollTop / rowHeight / stride) * stride;
    if (firstRow !== state.choices.firstRow) choose({ firstRow });
  };

  const head = h(
    "div",
    { role: "row", class: "head", "aria-rowindex": 1 },
    h("div", { role: "columnheader", class: "corner" }, areClustersRows ? "Cluster" : "Subscription"),
    columns.map((line) =>
      h(
        "div",
        { role: "columnheader", key: line.name, title: `${line.name}: ${subjectOf(line).label}` },
        columnTitle(line),
      ),
    ),
  );
  const body = rows.map(
    (line, row) =>
      isDrawn(row) &&
      h(
        "div",
        { role: "row", key: line.name, "aria-rowindex": row + 2, css: { top: `${row * rowHeight}px` } },
        h(
          "div",
          { role: "rowheader", title: `${line.name}: ${subjectOf(line).label}` },
          icon(subjectOf(line).tone),
          h("span", {}, line.name),
        ),
        columns.map((other, column) =>
          cellOf(clusterGroupAt(line, other), row === at.row && column === at.column, () =>
            select(matrix, { row, column }),
          ),
        ),
      ),
  );
  return h(
    "div",
    {
      role: "grid",
      tabindex: 0,
      "aria-label": "Revision and health of each Subscription on each cluster",
      "aria-rowcount": rows.length + 1,
      "aria-activedescendant": `cell-${at.row}-${at.column}`,
      css: { "--columns": columns.length, "--row": `${rowHeight}px` },
      on: { scroll, keydown: (event) => moveSelection(event, matrix, at) },
    },
    head,
    h("div", { role: "rowgroup", css: { height: `${rows.length * rowHeight}px` } }, body),
  );

  function cellOf(clusterGroup: ClusterGroupView | undefined, isCurrent: boolean, click: () => void): Element {
    const text = clusterGroup?.revision?.replace(/^([0-9a-f]{7})[0-9a-f]{33}$/, "$1") ?? "–";
    return h(
      "div",
      {
        role: "gridcell",
        id: isCurrent ? `cell-${at.row}-${at.column}` : undefined,
        class: clusterGroup?.tone,
        "aria-selected": isCurrent,
        "aria-label": clusterGroup ? `${clusterGroup.label}, ${text}` : "Not placed here",
        on: { click },
      },
      clusterGroup && [icon(clusterGroup.tone), h("span", {}, text)],
    );
  }
}

function columnTitle(line: GridLine): Child {
  const subject = subjectOf(line);
  const flag = isTrouble(subject) && icon(subject.tone);
  if ("cluster" in line) {
    const { name, set, tone } = line.cluster;
    return [h("small", {}, flag, set), h("strong", {}, name), h("span", { class: "bar" }, h("span", { class: tone }))];
  }
  const [namespace, name] = line.name.split("/");
  return [h("small", {}, flag, namespace), h("strong", {}, name), clusterGroupsBar(line.subscription.clusterGroups)];
}

function select({ rows, columns }: Matrix, { row, column }: Position): void {
  const nearest = (lines: readonly GridLine[], index: number): string | undefined =>
    lines[Math.max(Math.min(index, lines.length - 1), 0)]?.name;
  choose({ cell: { row: nearest(rows, row), column: nearest(columns, column) } });
  document
    .querySelector("[role=gridcell][aria-selected=true]")
    ?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function moveSelection(event: KeyboardEvent, matrix: Matrix, { row, column }: Position): void {
  if (event.altKey) return;
  const page = Math.max(Math.floor((event.target as Element).clientHeight / rowHeight) - 3, 1);
  const isFar = event.ctrlKey || event.metaKey;
  const moves: Record<string, Position> = {
    ArrowUp: { row: row - 1, column },
    ArrowDown: { row: row + 1, column },
    ArrowLeft: { row, column: column - 1 },
    ArrowRight: { row, column: column + 1 },
    PageUp: { row: row - page, column },
    PageDown: { row: row + page, column },
    Home: { row: isFar ? 0 : row, column: 0 },
    End: { row: isFar ? Infinity : row, column: Infinity },
  };
  const move = moves[event.key];
  if (!move && event.key !== "Enter") return;
  event.preventDefault();
  if (move) select(matrix, move);
  else document.querySelector<HTMLElement>(".inspector a")?.click();
}
