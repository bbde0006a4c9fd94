// Fetches pages, and shows them in place.

import { envelope, hasDraft, outbox, postForms, restore, typedText } from "./drafts.js";
import { morph } from "./morph.js";
import { attach, note, notice, outlive } from "./notes.js";
import { isReading, steadily } from "./steady.js";
import { localise } from "./times.js";

const MAX_HELD = 100;
const SIGNED_OUT = "Your session has ended. What you typed is kept: sign in again, in any tab, and send it.";

const outdated = new WeakSet();
let latest = 0;
let paging = false;
let isBoundForEnd = false;
let signedOut;

export async function load(url, options) {
  const turn = ++latest;
  const response = await fetch(url, options);
  return { response, page: await parse(response), isLatest: turn === latest };
}

export async function parse(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

export function dress(page) {
  localise(page);
}

// This page's address, with what must stay on it: each card, and the messages that are being read.
export function here() {
  const query = new URLSearchParams(location.search);
  query.delete("keep");
  for (const card of [...document.querySelectorAll("[data-hold]")].slice(-MAX_HELD)) query.append("keep", card.dataset.hold);
  const posts = document.getElementById("posts");
  if (posts?.dataset.from && !paging) {
    const isCut = document.getElementById("latest");
    const holds = isCut ? !isBoundForEnd : isReading() || postForms(posts).some(hasDraft) || posts.querySelector(".note");
    if (holds) query.set("from", posts.dataset.from);
    else query.delete("from");
  }
  return query.size ? `${location.pathname}?${query}` : location.pathname;
}

// Whichever request is answered last then brings the latest messages.
export const headForEnd = () => (isBoundForEnd = true);

// The reader has been told that the form's target changed, so its next revision is the present one.
export const outdate = (form) => outdated.add(form);

// A form keeps its key. One that shows what the server does not, such as a draft, keeps its revision too.
function carryOver(form, page) {
  const fresh = page.getElementById(form.getAttribute("id"));
  if (!fresh) return;
  const isPinned = !outdated.delete(form) && (hasDraft(form) || form.querySelector("[data-keep] [name]"));
  for (const name of isPinned ? ["_key", "_revision"] : ["_key"]) {
    envelope(fresh, name)?.setAttribute("value", envelope(form, name)?.value ?? "");
  }
}

export function show(page) {
  if (page.body.dataset.member !== document.body.dataset.member) return location.reload();
  const refuges = [];
  for (let at = document.activeElement; at; at = at.parentElement) {
    if (at.matches("[tabindex='-1']") || at === document.activeElement) refuges.push(at);
  }
  dress(page);
  document.title = page.title;
  const forms = postForms(document);
  const rescues = forms.map(outlive);
  const drafts = forms.filter((form) => !form.ariaBusy && hasDraft(form) && !paging);
  for (const form of forms) carryOver(form, page);
  const change = () => {
    signedOut?.remove();
    morph(document.body, page.body);
    rescues.forEach((rescue) => rescue());
    drafts.filter((form) => !form.isConnected).forEach(keepText);
    restore();
  };
  steadily(change, { paging });
  paging = false;
  isBoundForEnd &&= Boolean(document.getElementById("latest"));
  if (!refuges[0]?.isConnected) refuges.find((each) => each.isConnected)?.focus({ preventScroll: true });
}

export function keepText(form) {
  const texts = typedText(form);
  if (texts.length) attach(form, note([notice("The form has closed, and this was not sent:", "waiting"), ...texts]));
}

// Shows another view of the same page.
export function turnTo(address) {
  history.replaceState(null, "", address);
  paging = true;
  isBoundForEnd = false;
  return refresh();
}

// Resolves to whether the server answered. An answer that a later request has overtaken is dropped.
export async function refresh() {
  try {
    const { response, page, isLatest } = await load(here(), { headers: document.hidden ? { "Tab-Hidden": "true" } : {} });
    if (response.ok && isLatest) show(page);
    else if ([401, 403, 404].includes(response.status)) shutOut(response.status);
    return response.ok;
  } catch {
    return false;
  }
}

// A reload shows why, unless it would take away what is typed, or a note that is unread.
function shutOut(status) {
  // It may be that form which has removed this page. Its answer leads on, or says what is wrong.
  if (postForms(document).some((form) => form.ariaBusy)) return;
  const isInUse = postForms(document).some((form) => hasDraft(form) || outbox(form).length);
  if (!isInUse && !document.querySelector(".note")) return location.reload();
  document.body.dataset.pulse = "";
  if (signedOut?.isConnected) return;
  signedOut = note([notice(status === 401 ? SIGNED_OUT : "This page is gone, or closed to you.", "waiting")], {});
  signedOut.role = "alert";
  steadily(() => document.getElementById("main").prepend(signedOut));
}
