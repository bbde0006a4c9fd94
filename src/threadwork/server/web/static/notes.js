// What the script says about a form. A note stays until its reader dismisses it, or sends the form again.

const homes = new WeakMap();
const notesOf = new WeakMap();
let count = 0;

export const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};

export const notice = (text, tone = "failed") => make("p", { className: `notice ${tone}` }, text);

// `choices` are buttons, by their labels. Each ends the note.
export function note(nodes, choices = { Dismiss() {} }) {
  const element = make("div", { className: "note", id: `note-${++count}` }, ...nodes);
  element.dataset.own = "";
  const buttons = Object.entries(choices).map(([label, act]) => {
    const onclick = () => {
      dismiss(element);
      act();
    };
    return make("button", { type: "button", className: "quiet", onclick }, label);
  });
  element.append(make("div", { className: "row" }, ...buttons));
  return element;
}

function dismiss(element) {
  const field = document.querySelector(`[aria-describedby="${element.id}"]`);
  for (const name of ["aria-describedby", "aria-invalid"]) field?.removeAttribute(name);
  if (element.contains(document.activeElement)) (field ?? element.closest("[tabindex]"))?.focus({ preventScroll: true });
  element.remove();
}

const shown = (form) => (notesOf.get(form) ?? []).filter((each) => each.parentNode);

// Those that hold a secret or a text of the reader's are `lasting`: only the reader ends them.
export function clearNotes(form) {
  shown(form).filter((each) => !each.classList.contains("lasting")).forEach(dismiss);
}

// Beside the field if there is one, else at the form's end, and if the form is gone, where it stood.
export function attach(form, element, field) {
  notesOf.set(form, [...shown(form), element]);
  if (!form.isConnected) {
    element.role = "alert";
    const home = homes.get(form)?.find((each) => each.isConnected);
    if (home) home.append(element);
    else document.getElementById("main").prepend(element);
  } else if (field) {
    element.role = "alert";
    (field.closest("label, .row") ?? field).after(element);
    field.setAttribute("aria-describedby", element.id);
    field.ariaInvalid = "true";
  } else {
    form.querySelector(":scope > .answer").append(element);
  }
}

export function bringIntoView(element) {
  for (let at = element; (at = at.parentElement?.closest("details")); ) at.open = true;
  element.scrollIntoView({ block: "nearest" });
}

// Call it before the page changes, and what it returns afterwards.
export function outlive(form) {
  homes.set(form, [form.closest(".card[id]"), form.closest("article[id]")].filter(Boolean));
  return () => shown(form).filter((each) => !each.isConnected).forEach((each) => attach(form, each));
}
