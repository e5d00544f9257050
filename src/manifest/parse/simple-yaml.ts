import {
  COLLECTION_STYLE,
  EVENT_ID,
  type Event,
  getScalarValue,
  type MappingEvent,
  parseEvents,
  SCALAR_STYLE,
  type ScalarEvent,
  type SequenceEvent,
  YAMLException,
} from "js-yaml";
import { limits } from "../limits.ts";
import { keyText, resolvePlain, type ScalarValue } from "../scalars.ts";
import { type Documents, flattened, lineCounter, type Place, placeOf, type Steps } from "./parsed.ts";

/** Directives, end markers, content after a start marker, and characters that `decodeText` would have removed. */
const unusual = /^(?:%|\.\.\.|--- +[^\s#]|--- *\t)|[\r\ufeff]/m;
/** The parsers disagree about a tab before a comment or on a blank line, and about spaces that end the text. */
const unusualBlank = /\n *\t[ \t]*(?:[\n#]|$)|\n +$/;

const lineStartBefore = /(?<=\n *["']?)/y;
const colonAfter = /["']? *:/y;

class NotSimple extends Error {}

/**
 * Reads YAML that has only maps, lists and scalars, several times faster than `parseAnyYaml`. Undefined for any other
 * text: with an anchor, a tag, a merge, a repeated key or a mistake.
 */
export function* parseSimpleYaml(text: string): Steps<Documents | undefined> {
  if (unusual.test(text) || unusualBlank.test(text)) return undefined;
  const values: Documents["values"] = [];
  const itemLines = new WeakMap<object, number>();
  const lineAt = lineCounter(text);
  let start = 0;
  try {
    for (const source of text.split(/(?<=\n)(?=---(?:[ \n]|$))/)) {
      if (mayPassLimit(source)) return undefined;
      const document = new EventReader(source, (offset) => lineAt(start + offset), itemLines).document();
      if (document) values.push(document);
      start += source.length;
      yield;
    }
  } catch (error) {
    if (error instanceof NotSimple || error instanceof YAMLException) return undefined;
    throw error;
  }
  return { values, warnings: [], aliasBytes: 0, lineOf: (item) => itemLines.get(item) };
}

/** The parser cannot be stopped at the limit on tokens. It makes about two events for each mark of punctuation. */
function mayPassLimit(document: string): boolean {
  const most = limits.documentTokens / 2;
  const punctuation = /[,[{]|[-?:]\s/g;
  let marks = 0;
  if (document.length > most) while (marks <= most && punctuation.test(document)) marks++;
  return marks > most;
}

/** Turns one document's events into its value. */
class EventReader {
  readonly #source: string;
  readonly #lineAt: (offset: number) => number;
  readonly #itemLines: WeakMap<object, number>;
  readonly #events: Event[];
  /** The first event opens the document. */
  #at = 1;

  constructor(source: string, lineAt: (offset: number) => number, itemLines: WeakMap<object, number>) {
    this.#source = source;
    this.#lineAt = lineAt;
    this.#itemLines = itemLines;
    this.#events = parseEvents(source, { maxDepth: limits.nesting / 2 });
  }

  /** Undefined if it is empty. */
  document(): Documents["values"][number] | undefined {
    const [opening, root] = this.#events;
    if (!opening || !root) return undefined;
    // The parser takes an indented `---` for a start marker.
    if ("explicitStart" in opening && opening.explicitStart && !this.#source.startsWith("---")) throw new NotSimple();
    const line = "start" in root ? this.#lineAt(root.start) : undefined;
    const value = this.#value("object");
    if (value === null) return undefined;
    if (line === undefined) throw new NotSimple();
    return { value, line };
  }

  #value(place: Place): unknown {
    const event = this.#next();
    if (event.type === EVENT_ID.SCALAR) return this.#scalar(event, place);
    if (event.type === EVENT_ID.MAPPING) return this.#map(event, place);
    const items: unknown[] = [];
    while (!this.#closes()) items.push(place === "items" ? this.#listItem() : this.#value("elsewhere"));
    return items;
  }

  #listItem(): unknown {
    const event = this.#events[this.#at] as Event;
    const line = event.type === EVENT_ID.MAPPING ? this.#lineAt(event.start) : undefined;
    const item = this.#value("object");
    if (line) this.#itemLines.set(item as object, line);
    return item;
  }

  #map({ style }: MappingEvent, place: Place): Record<string, unknown> {
    const fields: Record<string, unknown> = {};
    for (let isFirst = true; !this.#closes(); isFirst = false) {
      const key = this.#key(style === COLLECTION_STYLE.BLOCK && !isFirst);
      if (key === "<<" || key === "__proto__" || Object.hasOwn(fields, key)) throw new NotSimple();
      fields[key] = this.#value(placeOf(key, place));
    }
    return fields;
  }

  #key(mustStartLine: boolean): string {
    const event = this.#next();
    // `fast` marks a scalar that is on one line, with no escapes.
    if (event.type !== EVENT_ID.SCALAR || !event.fast || event.valueEnd - event.valueStart > 1000)
      throw new NotSimple();
    // The parser takes the `b` of `- "a" b: c` for a key of the map around the list.
    if (mustStartLine && !this.#startsLine(event)) throw new NotSimple();
    const text = getScalarValue(this.#source, event);
    const value = event.style === SCALAR_STYLE.PLAIN ? typed(text) : text;
    if (value === null) throw new NotSimple();
    return keyText(text, value);
  }

  #startsLine(key: ScalarEvent): boolean {
    lineStartBefore.lastIndex = key.valueStart;
    colonAfter.lastIndex = key.valueEnd;
    return lineStartBefore.test(this.#source) && colonAfter.test(this.#source);
  }

  #scalar(event: ScalarEvent, place: Place): ScalarValue {
    const text = flattened(getScalarValue(this.#source, event));
    if (event.style !== SCALAR_STYLE.PLAIN) return text;
    if (place === "text") return resolvePlain(text) === null ? "" : text;
    return typed(text);
  }

  #next(): ScalarEvent | MappingEvent | SequenceEvent {
    const event = this.#events[this.#at++] as Event;
    if (!("tagStart" in event) || event.tagStart >= 0 || event.anchorStart >= 0) throw new NotSimple();
    return event;
  }

  /** Steps past the end of a map or list, if that is what comes next. */
  #closes(): boolean {
    const isEnd = this.#events[this.#at]?.type === EVENT_ID.POP;
    if (isEnd) this.#at++;
    return isEnd;
  }
}

function typed(text: string): ScalarValue {
  const value = resolvePlain(text);
  if (typeof value === "number" && !Number.isFinite(value)) throw new NotSimple();
  return value;
}
