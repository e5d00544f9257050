import type { RE2JS } from "re2js";
import { messageOf } from "../../../api/problem.ts";
import { compileRegexp } from "../../../cel/regexp.ts";
import { Fault } from "./limits.ts";

/** Throws a Fault. */
export function compilePattern(source: string): RE2JS {
  try {
    return compileRegexp(source);
  } catch (error) {
    throw new Fault(messageOf(error));
  }
}
