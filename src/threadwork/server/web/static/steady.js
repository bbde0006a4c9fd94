// What is under the pointer stays there when the page changes. A button that moved all the same,
// appeared, or changed its meaning takes no press until its reader can have seen that.

import { actionOf, envelope } from "./drafts.js";

const NEWS_MS = 1000;
const DOUBLE_CLICK_MS = 500;
const SLACK_PX = 4;
const BUTTONS = 'form[method="post"] button:not([type="button"], [hidden]), .note button';

const timers = new WeakMap();
const untilOf = new WeakMap();
const deafUntil = new WeakMap();
let pointer, heldAt;

// A key presses what has the focus, wherever that moved. So only a new meaning is `deaf` to keys too.
function settle(button, milliseconds, deaf) {
  const until = performance.now() + milliseconds;
  if (deaf) deafUntil.set(button, until);
  if (until < untilOf.get(button)) return;
  untilOf.set(button, until);
  button.dataset.settling = "";
  button.ariaDisabled = "true";
  clearTimeout(timers.get(button));
  const end = () => {
    delete button.dataset.settling;
    if (!button.matches(".chip.mine")) button.ariaDisabled = null;
  };
  timers.set(button, setTimeout(end, milliseconds));
}

export function settleWithin(root, deaf = false) {
  for (const button of root.querySelectorAll(BUTTONS)) settle(button, DOUBLE_CLICK_MS, deaf);
}

function look(button) {
  const { form, name, value, textContent } = button;
  const label = button.matches(".chip") ? "" : textContent;
  const target = button.type === "submit" && [actionOf(form), envelope(form, "_revision")?.value];
  const meaning = JSON.stringify([target, name, value, label]);
  // One in a closed menu has no place yet, and settles when the menu opens.
  const { x, y } = button.closest("details:not([open])") ? {} : button.getBoundingClientRect();
  return { meaning, x, y };
}

const scroller = () => document.getElementById("scroller") ?? document.getElementById("main");

// What the reader is aiming at or typing in, and all around it.
function aim() {
  const pointed = pointer && document.elementFromPoint(...pointer)?.closest("a, summary, form, .task");
  const typing = document.activeElement?.closest("input, textarea, select");
  const chain = [];
  for (const start of [pointed && document.elementFromPoint(...pointer), typing]) {
    if (!start || !scroller().contains(start)) continue;
    for (let at = start.closest("a, button, summary, input, textarea, select, [id]"); at !== scroller(); ) {
      if (at.id !== "posts" && at.id !== "older") chain.push(at);
      at = at.parentElement.closest("[id]");
    }
  }
  return chain;
}

// A list of messages follows its end, unless its reader has scrolled away.
const isAtRest = () => Math.abs(scroller().scrollTop) < SLACK_PX || scroller().scrollTop === heldAt;
export const isReading = () => !isAtRest() || aim().length > 0;

function inView() {
  const { top, bottom } = scroller().getBoundingClientRect();
  return [...scroller().querySelectorAll("#posts > article, [data-hold], tr[id]")].filter((each) => {
    const box = each.getBoundingClientRect();
    return each.id !== "posts" && box.bottom > top && box.top < bottom;
  });
}

export function steadily(change, { paging = false } = {}) {
  const area = scroller();
  const follows = area.id === "scroller" && isAtRest() && !paging;
  const anchors = [...aim(), ...(isAtRest() && !paging ? [] : inView())];
  const tops = anchors.map((each) => each.getBoundingClientRect().top);
  const heights = [...area.querySelectorAll(".card[data-hold]")].map((each) => [each, each.offsetHeight]);
  const before = new Map([...document.querySelectorAll(BUTTONS)].map((each) => [each, look(each)]));

  change();

  for (const [card, height] of heights.filter(([each, was]) => each.offsetHeight < was)) {
    card.style.minHeight = `${height}px`;
  }
  const at = anchors.findIndex((each) => each.isConnected);
  if (at >= 0) area.scrollBy(0, anchors[at].getBoundingClientRect().top - tops[at]);
  else if (follows) area.scrollTo(0, 0);
  heldAt = follows ? area.scrollTop : undefined;
  const after = [...document.querySelectorAll(BUTTONS)].map((each) => [each, before.get(each), look(each)]);
  for (const [button, was, is] of after) {
    const moved = was && Math.hypot(is.x - was.x, is.y - was.y) > SLACK_PX;
    if (moved || was?.meaning !== is.meaning) settle(button, NEWS_MS, was && was.meaning !== is.meaning);
  }
}

function press(event) {
  const button = event.target.closest(BUTTONS);
  if (!button) return;
  const isEarly = event.detail ? "settling" in button.dataset : performance.now() < deafUntil.get(button);
  if (isEarly || event.detail > 1) {
    event.preventDefault();
    event.stopPropagation();
  } else if (button.closest(".note")) {
    settleWithin(document); // What is below the note is about to move up.
  }
}

const track = (event) => (pointer = event.pointerType === "touch" ? undefined : [event.clientX, event.clientY]);
for (const type of ["pointermove", "pointerdown"]) document.addEventListener(type, track, { passive: true });
document.documentElement.addEventListener("pointerleave", () => (pointer = undefined));
document.addEventListener("click", press, true);
document.addEventListener("click", ({ target }) => {
  const menu = target.closest(".menu:not([open]) > summary")?.parentElement;
  // The emoji open beside the pointer, and are picked at once.
  if (menu && !menu.closest(".reactions")) settleWithin(menu);
});
document.addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && event.target.matches("button, input")) event.preventDefault();
});
