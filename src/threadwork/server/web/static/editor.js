// The workflow editor: line numbers, and diagnostics and the graph as one types.

import { fieldsOf } from "./forms.js";
import { morph } from "./morph.js";
import { notice } from "./notes.js";
import { parse } from "./page.js";

const PAUSE_MS = 250;
const RETRY_MS = 2000;

const form = document.getElementById("editor");
const source = document.getElementById("source");
const gutter = document.getElementById("gutter");
const preview = document.getElementById("preview");
let timer, checking;

function number() {
  gutter.textContent = source.value.split("\n").map((_, at) => at + 1).join("\n");
  gutter.scrollTop = source.scrollTop;
}

// What was found in an earlier text says nothing of this one.
function unchecked(why) {
  const diagnostics = document.getElementById("diagnostics");
  const text = `This text is not checked. ${why.trim()}.`;
  if (diagnostics.textContent !== text) diagnostics.replaceChildren(notice(text, "waiting"));
  document.getElementById("graph")?.classList.add("stale");
  clearTimeout(timer);
  timer = setTimeout(check, RETRY_MS);
}

async function check() {
  checking?.abort();
  checking = new AbortController();
  const request = { method: "POST", body: fieldsOf(form), signal: checking.signal };
  const page = await fetch(form.action, request).then(parse).catch(() => null);
  const fresh = page?.getElementById("preview");
  if (request.signal.aborted) return;
  if (!fresh) return unchecked(page?.querySelector("h1")?.textContent ?? "The server did not answer");
  // While the text has errors, the last graph that it had stays, faded.
  const last = document.getElementById("graph");
  if (last && !page.getElementById("graph")) fresh.appendChild(last.cloneNode(true)).classList.add("stale");
  morph(preview, fresh);
}

source.addEventListener("input", () => {
  number();
  clearTimeout(timer);
  timer = setTimeout(check, PAUSE_MS);
});
source.addEventListener("scroll", () => (gutter.scrollTop = source.scrollTop));

source.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  const before = source.value.slice(0, source.selectionStart);
  const [indent] = /^ *(?:- )?/.exec(before.slice(before.lastIndexOf("\n") + 1));
  // Only this old call leaves the insertion in the browser's undo history.
  if (document.execCommand("insertText", false, `\n${" ".repeat(indent.length)}`)) event.preventDefault();
});

preview.addEventListener("click", (event) => {
  const { line, column } = event.target.closest("[data-line]")?.dataset ?? {};
  if (!line) return;
  const lines = source.value.split("\n").slice(0, line);
  const place = [...lines.slice(0, -1), [...lines.at(-1)].slice(0, column - 1).join("")].join("\n").length;
  source.focus();
  source.setSelectionRange(place, place);
  source.scrollTop = line * parseFloat(getComputedStyle(source).lineHeight) - source.clientHeight / 2;
});

number();
