import type { TemplateFunction } from "./functions/define.ts";
import type { Value } from "./values.ts";

export type Term =
  | { readonly type: "constant"; readonly value: Value }
  | { readonly type: "dot" }
  | { readonly type: "variable"; readonly name: string }
  | { readonly type: "function"; readonly name: string; readonly definition: TemplateFunction }
  | { readonly type: "pipeline"; readonly pipeline: PipelineNode };

export interface Operand {
  readonly term: Term;
  /** What follows the term, as in `$x.a.b`. */
  readonly fields: readonly string[];
  readonly offset: number;
}

export type Command = readonly [Operand, ...Operand[]];

export interface PipelineNode {
  readonly variables: readonly string[];
  /** `:=` as opposed to `=`. */
  readonly declares: boolean;
  readonly commands: readonly Command[];
}

export interface Branch {
  readonly type: "if" | "with" | "range";
  readonly pipeline: PipelineNode;
  readonly body: Block;
  readonly otherwise: Block;
}

export type Statement = { readonly offset: number } & (
  | { readonly type: "text"; readonly text: string }
  | { readonly type: "action"; readonly pipeline: PipelineNode }
  | { readonly type: "template"; readonly name: string; readonly pipeline: PipelineNode | undefined }
  | { readonly type: "break" | "continue" }
  | Branch
);

export type Block = readonly Statement[];

export interface Template {
  readonly body: Block;
  readonly defined: ReadonlyMap<string, Block>;
}
