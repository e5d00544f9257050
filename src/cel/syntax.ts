import type { ASTNode } from "@marcbachmann/cel-js";

export type CelNode = ASTNode;

export interface Call {
  readonly name: string;
  readonly receiver: CelNode | undefined;
  readonly args: readonly CelNode[];
}

/** The macros that give their first argument's name to each item of a list, or to one value. */
export const bindingMacros = ["all", "exists", "exists_one", "map", "filter", "bind"];

export function callOf(node: CelNode): Call | undefined {
  if (node.op === "call") return { name: node.args[0], receiver: undefined, args: node.args[1] };
  return node.op === "rcall" ? { name: node.args[0], receiver: node.args[1], args: node.args[2] } : undefined;
}

export function childrenOf(node: CelNode): CelNode[] {
  if (node.op === "value" || node.op === "id") return [];
  return ([node.args] as unknown[]).flat(2).filter((each): each is CelNode => typeof each === "object");
}

export function descendantsOf(node: CelNode): CelNode[] {
  const nodes = [node];
  for (const each of nodes) nodes.push(...childrenOf(each));
  return nodes;
}

export function textOf(node: CelNode | undefined): string | undefined {
  return node?.op === "value" && typeof node.args === "string" ? node.args : undefined;
}

/** `a.b`, `a.?b`, `a["b"]` or `a[?"b"]`. */
export function selectionOf(node: CelNode): { operand: CelNode; key: string } | undefined {
  if (node.op === "." || node.op === ".?") return { operand: node.args[0], key: node.args[1] };
  if (node.op !== "[]" && node.op !== "[?]") return undefined;
  const key = textOf(node.args[1]);
  return key === undefined ? undefined : { operand: node.args[0], key };
}
