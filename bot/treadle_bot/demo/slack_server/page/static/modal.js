// The app's modal. It is drawn once, so that news never disturbs what is being typed.

import { drawContent } from "./content.js";
import { complain, element } from "./dom.js";
import { post } from "./server.js";

const dialog = document.querySelector("#modal");
const form = dialog.querySelector("form");
const [cancel, submit] = dialog.querySelectorAll("footer button");
let viewId = null;

export function showModal(view, channels) {
  if (!view) {
    viewId = null;
    dialog.close();
    return;
  }
  if (view.id !== viewId) open(view, channels);
  showErrors(new Map(Object.entries(view.errors)));
}

function open(view, channels) {
  viewId = dialog.dataset.target = view.id;
  dialog.querySelector("h2").textContent = view.title;
  submit.textContent = view.submit;
  submit.hidden = !view.submit;
  const blocks = view.blocks.map((block, index) =>
    block.kind === "input" ? drawField(block, `field-${index}`) : drawContent(block, channels),
  );
  dialog.querySelector(".blocks").replaceChildren(...blocks);
  complain(dialog, null);
  if (!dialog.open) dialog.showModal();
  controls()[0]?.focus();
}

function drawField(field, id) {
  const control = drawControl(field, {
    id,
    "data-name": field.name,
    "aria-required": String(!field.optional),
    "aria-describedby": `${id}-error ${id}-hint`,
  });
  control.value = field.initial;
  return element(
    "div",
    { class: "field" },
    element("label", { for: id }, field.label),
    field.optional && element("span", { class: "optional" }, "(optional)"),
    control,
    element("p", { id: `${id}-error`, class: "error", role: "alert", hidden: "" }),
    element("p", { id: `${id}-hint`, class: "hint" }, field.hint),
  );
}

function drawControl({ options, multiline, placeholder, optional }, attributes) {
  if (!options) {
    return element(multiline ? "textarea" : "input", { ...attributes, placeholder, spellcheck: false });
  }
  const blank = element("option", { value: "", hidden: optional ? null : "" }, placeholder || "Select an item");
  const choices = options.map(([value, text]) => element("option", { value }, text));
  return element("select", attributes, blank, ...choices);
}

function controls() {
  return [...form.querySelectorAll("[data-name]")];
}

function showErrors(errors) {
  for (const control of controls()) showError(control, errors.get(control.dataset.name));
  form.querySelector("[aria-invalid=true]")?.focus();
}

function showError(control, error) {
  const line = control.parentElement.querySelector(".error");
  line.textContent = error ?? "";
  line.hidden = !error;
  control.setAttribute("aria-invalid", Boolean(error));
}

form.addEventListener("input", ({ target }) => showError(target, null));
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const values = Object.fromEntries(controls().map(({ dataset, value }) => [dataset.name, value]));
  submit.disabled = true;
  complain(dialog, await post("submit", { key: viewId, values }));
  submit.disabled = false;
});
cancel.addEventListener("click", () => dialog.close());
dialog.addEventListener("close", () => {
  // This event comes late, and the next modal may be open by then.
  if (dialog.open || !viewId) return;
  post("dismiss", { key: viewId });
  viewId = null;
});
