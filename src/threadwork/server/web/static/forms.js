// Sends forms without leaving the page. A form keeps its idempotency key until the server says that it is
// spent, so pressing again after a lost answer is safe. A refusal stays in view, and so does what was typed.

import { actionOf, awaitAnswer, envelope, forgetDrafts, hasDraft, outbox, save } from "./drafts.js";
import { attach, bringIntoView, clearNotes, make, note, notice } from "./notes.js";
import { headForEnd, here, keepText, load, outdate, refresh, show } from "./page.js";
import { stopPush } from "./push.js";
import { settleWithin, steadily } from "./steady.js";

const NO_ANSWER = "The server did not answer. Send it again: it will be done only once.";
const PATIENCE_MS = 60_000;
const SLOW_MS = 250;

const queues = new WeakMap();
const returned = new WeakMap();

export const fieldsOf = (form, submitter) => new URLSearchParams([...new FormData(form, submitter)].filter(([, value]) => typeof value === "string"));
const hasFiles = (form) => [...form.querySelectorAll("[type=file]")].some((field) => field.files.length);

const newKey = () => crypto.getRandomValues(new Uint32Array(6)).join("-");

export async function submit(event) {
  const { target: form, submitter } = event;
  if (!form.matches('[method="post"]')) return;
  event.preventDefault();
  const question = submitter?.dataset.confirm;
  if (form.ariaBusy || (question && !confirm(question))) return;
  if (form.hasAttribute("data-queue") && !hasFiles(form)) return enqueue(form);
  form.ariaBusy = "true";
  awaitAnswer(form, true);
  const body = hasFiles(form) ? new FormData(form, submitter) : fieldsOf(form, submitter);
  const answer = await post(form, body);
  if (answer.isSpent) envelope(form, "_key").value = newKey();
  if (answer.isDone) clear(form, body);
  awaitAnswer(form, !answer.response);
  if (answer.isDone && actionOf(form).endsWith("/sign-out")) {
    forgetDrafts(true);
    await stopPush();
  }
  // The form stays busy while the next page loads.
  if (answer.leadsTo) return location.assign(answer.leadsTo);
  form.ariaBusy = null;
  settleWithin(form, answer.isDone);
  await conclude(form, answer);
}

async function post(form, body) {
  body.set("back", here());
  body.set("csrf", envelope(form, "csrf").value);
  try {
    // An upload takes as long as it takes.
    const signal = body instanceof FormData ? undefined : AbortSignal.timeout(PATIENCE_MS);
    const loaded = await load(actionOf(form), { method: "POST", body, signal });
    const { response, page } = loaded;
    const said = page.getElementById("answer");
    // What a proxy answers says nothing of the act.
    if (!response.redirected && !said) return {};
    const isDone = response.redirected || response.ok;
    const isAway = response.redirected && (!response.ok || new URL(response.url).pathname !== location.pathname);
    const isSpent = isDone || response.headers.has("Form-Key-Spent");
    return { ...loaded, said, isDone, isSpent, leadsTo: isAway && response.url };
  } catch {
    return {};
  }
}

async function conclude(form, { response, page, isLatest, said, isDone }) {
  if (response?.redirected) {
    steadily(() => {
      clearNotes(form);
      for (const menu of [form.closest(".menu"), ...form.querySelectorAll(".menu")]) close(menu);
    });
    if (isLatest) show(page);
    else await refresh();
    return;
  }
  const name = said?.dataset.field;
  const field = name ? [`field.${name}`, name].map((each) => fieldNamed(form, each)).find(Boolean) : undefined;
  const told = note(said ? [...said.children] : [notice(NO_ANSWER)]);
  told.classList.toggle("lasting", Boolean(isDone));
  steadily(() => {
    clearNotes(form);
    attach(form, told, field);
    if (!form.isConnected && response) keepText(form);
  });
  field?.focus();
  bringIntoView(told);
  settleWithin(document);
  if (response?.status === 412) outdate(form);
  if (response) await refresh();
  save(form);
}

const fieldNamed = (form, name) => form.querySelector(`:is(input, select, textarea)[name="${CSS.escape(name)}"]:not([type=hidden])`);

// What was typed while the form was on its way stays.
function clear(form, sent) {
  const later = [...form.querySelectorAll("textarea, input:not([type])")]
    .filter((field) => field.value !== sent.get(field.name))
    .map((field) => [field, field.value]);
  form.reset();
  for (const [field, text] of later) field.value = text;
}

// A form with `data-queue` is free for the next message at once. Its messages leave in order.
function enqueue(form) {
  const body = fieldsOf(form);
  const text = form.querySelector("textarea").value;
  const before = returned.get(form);
  body.set("_key", before?.text === text ? new URLSearchParams(before.body).get("_key") : newKey());
  if (before) drop(form, before);
  returned.delete(form);
  const message = { text, body: String(body) };
  outbox(form).push(message);
  form.reset();
  save(form);
  clearNotes(form);
  dispatch(form, message);
}

function drop(form, message) {
  const messages = outbox(form);
  messages.splice(0, Infinity, ...messages.filter((each) => each !== message));
  save(form);
}

function dispatch(form, message) {
  const waiting = make("p", { className: "soft clip lasting" }, `Sending: ${message.text}`);
  const slow = setTimeout(() => steadily(() => attach(form, waiting)), SLOW_MS);
  const send = async (mayGo) => {
    const body = new URLSearchParams(message.body);
    headForEnd();
    const answer = mayGo === false ? {} : await post(form, body);
    clearTimeout(slow);
    if (waiting.isConnected) steadily(() => waiting.remove());
    if (answer.isDone) {
      drop(form, message);
      if (answer.leadsTo || !answer.isLatest) await refresh();
      else show(answer.page);
      form.dispatchEvent(new Event("sent"));
    } else {
      if (answer.isSpent) body.set("_key", newKey());
      message.body = String(body);
      save(form);
      giveBack(form, message, answer.said ? [...answer.said.children] : [notice(NO_ANSWER)]);
      if (answer.response) await refresh();
    }
    // Those behind a message that got no answer would overtake it.
    return queues.get(form) === turn || Boolean(answer.response);
  };
  const turn = (queues.get(form) ?? Promise.resolve()).then(send);
  queues.set(form, turn);
}

// A message that did not arrive goes back into its field, or if that is in use, waits in a note.
function giveBack(form, message, why) {
  steadily(() => {
    if (outbox(form).length === 1 && !hasDraft(form)) {
      const sent = new URLSearchParams(message.body);
      for (const box of form.querySelectorAll("[type=checkbox]")) box.checked = sent.has(box.name);
      form.querySelector("textarea").value = message.text;
      returned.set(form, message);
      return attach(form, note(why));
    }
    const choices = { "Send again": () => dispatch(form, message), Discard: () => drop(form, message) };
    const told = note([...why, make("pre", {}, message.text)], choices);
    told.classList.add("lasting");
    attach(form, told);
  });
}

export function close(menu) {
  if (!menu?.open) return;
  if (menu.contains(document.activeElement)) menu.querySelector("summary").focus();
  menu.open = false;
}

document.addEventListener("restored", ({ target: form, detail }) => {
  if (detail.unanswered) attach(form, note([notice(NO_ANSWER, "waiting")]));
  const typed = form.querySelector("textarea");
  if (outbox(form).length === 1 && typed.value === outbox(form)[0].text) form.reset();
  for (const message of outbox(form)) giveBack(form, message, [notice(NO_ANSWER, "waiting")]);
});
// A message that is changed in its field is a draft, and no longer one that may have arrived.
document.addEventListener("input", ({ target: { form, value } }) => {
  const message = form && returned.get(form);
  if (message && message.text !== value) drop(form, message);
});
// A page that the Back button brings back whole may have a form that is still busy.
addEventListener("pageshow", (event) => event.persisted && location.reload());
