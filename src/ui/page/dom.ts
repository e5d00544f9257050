/** Builds elements and brings the page up to date with them. A string is always text, never markup. */

export type Child = Node | string | false | undefined | readonly Child[];

interface Handlers {
  click?(event: MouseEvent): void;
  input?(event: Event): void;
  keydown?(event: KeyboardEvent): void;
  scroll?(event: Event): void;
}

export interface Properties {
  /** Tells it from its siblings when they move. */
  readonly key?: string;
  readonly on?: Handlers;
  /** CSS properties. The page's policy forbids the attribute. */
  readonly css?: Record<string, string | number>;
  readonly [attribute: string]: unknown;
}

const keyProperty = Symbol("key");
const handlersProperty = Symbol("handlers");

/** What `h` stores on an element beside its attributes. */
type Built = EventTarget & { [keyProperty]?: string; [handlersProperty]?: Handlers };

export function h(tag: string, { key, on, css = {}, ...attributes }: Properties, ...children: Child[]): Element {
  const isDrawing = tag === "svg" || tag === "path";
  const element = isDrawing ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes))
    if (value !== undefined) element.setAttribute(name, String(value));
  for (const [name, value] of Object.entries(css)) element.style.setProperty(name, String(value));
  Object.assign(element, { [keyProperty]: key, [handlersProperty]: on });
  append(element, children);
  return element;
}

function append(parent: Element, child: Child): void {
  if (child instanceof Node || (child && typeof child === "string")) parent.append(child);
  else if (Array.isArray(child)) for (const each of child) append(parent, each);
}

/** Changes only what differs, so that focus, selection and scrolling survive an update. */
export function patchChildren(live: Element, wanted: Element): void {
  const identity = (node: Node & Built): string => `${node.nodeName} ${node[keyProperty] ?? ""}`;
  const spare = new Map<string, ChildNode[]>();
  for (const node of live.childNodes) spare.set(identity(node), [...(spare.get(identity(node)) ?? []), node]);
  const nodes = [...wanted.childNodes].map((node) => {
    const old = spare.get(identity(node))?.shift();
    return old ? patch(old, node) : node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = live.firstChild;
  for (const node of nodes) {
    if (node === next) next = node.nextSibling;
    else live.insertBefore(node, next);
  }
}

function patch(live: ChildNode, wanted: ChildNode): ChildNode {
  if (!(live instanceof Element && wanted instanceof Element)) {
    if (live.nodeValue !== wanted.nodeValue) live.nodeValue = wanted.nodeValue;
    return live;
  }
  for (const name of live.getAttributeNames()) if (!wanted.hasAttribute(name)) live.removeAttribute(name);
  for (const { name, value } of wanted.attributes) {
    if (live.getAttribute(name) === value) continue;
    if (name === "style" && live instanceof HTMLElement) live.style.cssText = value;
    else live.setAttribute(name, value);
  }
  if (live instanceof HTMLInputElement && wanted instanceof HTMLInputElement && live.value !== wanted.value)
    live.value = wanted.value;
  (live as Built)[handlersProperty] = (wanted as Built)[handlersProperty];
  patchChildren(live, wanted);
  return live;
}

/** One listener for each type of event, since patched elements keep their listeners and not their handlers. */
export function dispatchEvents(root: Element): void {
  for (const type of ["click", "input", "keydown", "scroll"] as const) {
    const dispatch = (event: Event): void => {
      const handler = event
        .composedPath()
        .map((target: Built) => target[handlersProperty]?.[type])
        .find(Boolean);
      handler?.(event as MouseEvent & KeyboardEvent);
    };
    root.addEventListener(type, dispatch, { capture: true });
  }
}
