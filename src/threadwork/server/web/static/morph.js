// Makes an element equal to its fresh copy in place, so that focus, scrolling and typed text survive.
// Children are matched by id, fields by name, options by value, and the rest by position. What has `data-keep`
// belongs to a script, as does a child with `data-own`. Whether a <details> is open belongs to the reader.

import { isChanged, labelOf } from "./drafts.js";

const FIELD = ":is(input, textarea, select)[name]:not([type=hidden])";
const isOwn = (node) => node?.hasAttribute?.("data-own");
const OF_SCRIPTS = ["open", "style", "aria-busy", "aria-invalid", "aria-describedby", "data-settling"];

// By position, what was typed or chosen would pass to a neighbour when a list changes.
function idOf(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return null;
  if (node.hasAttribute("id")) return node.getAttribute("id");
  if (node.matches("option")) return `option ${node.value}`;
  const field = node.matches("label, fieldset") ? node.querySelector(FIELD) : node.matches(FIELD) && node;
  return field ? `${node.nodeName} ${node.matches("fieldset") ? field.name : labelOf(field)}` : null;
}

// A choice that is no longer offered stays too: the server refuses it, where it would take another.
function morphOptions(old, fresh) {
  const chosen = isChanged(old) ? [...old.selectedOptions] : null;
  const offered = new Set([...fresh.options].map(idOf));
  for (const option of chosen ?? []) if (!offered.has(idOf(option))) fresh.append(option.cloneNode(true));
  const wanted = new Set((chosen ?? [...fresh.selectedOptions]).map(idOf));
  morphChildren(old, fresh);
  for (const option of old.options) option.selected = wanted.has(idOf(option));
}

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else if (!old.hasAttribute("data-keep") && !old.isEqualNode(fresh)) {
    morphAttributes(old, fresh);
    (old.matches("select") ? morphOptions : morphChildren)(old, fresh);
  }
}

function morphAttributes(old, fresh) {
  for (const name of old.getAttributeNames()) {
    const stays = OF_SCRIPTS.includes(name) || (name === "aria-disabled" && old.hasAttribute("data-settling"));
    if (!fresh.hasAttribute(name) && !stays) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && name !== "open") old.setAttribute(name, value);
  }
}

function morphChildren(old, fresh) {
  const wanted = new Set([...fresh.children].map(idOf));
  const named = new Map();
  for (const child of [...old.children].filter((each) => idOf(each) && !isOwn(each))) {
    if (wanted.has(idOf(child))) named.set(idOf(child), child);
    else child.remove();
  }
  const from = (node) => (isOwn(node) ? from(node.nextSibling) : node);
  let cursor = from(old.firstChild);
  const drop = () => {
    const next = from(cursor.nextSibling);
    cursor.remove();
    cursor = next;
  };
  for (const child of [...fresh.childNodes]) {
    let match = named.get(idOf(child));
    named.delete(idOf(child));
    // Moving an element takes the focus from it, so what stands in its way goes instead.
    while (match && cursor && !idOf(cursor)) drop();
    if (!idOf(child) && cursor?.nodeName === child.nodeName && !idOf(cursor)) match = cursor;
    if (match && match === cursor) cursor = from(cursor.nextSibling);
    else old.insertBefore(match ?? child, cursor);
    if (match) morph(match, child);
  }
  while (cursor) drop();
}
