// Clicks a button of a message or view, after asking its question if it has one.

import { post } from "./server.js";

const dialog = document.querySelector("#confirm");
const [deny, confirm] = dialog.querySelectorAll("button");

for (const button of [deny, confirm]) {
  button.addEventListener("click", () => dialog.close(button.value));
}

// Resolves to a sentence that says what went wrong, or to null.
export async function click(button) {
  const { action_id, value, style, question } = JSON.parse(button.dataset.action);
  const key = button.closest("[data-target]").dataset.target;
  if (question && !(await ask(question, style))) return null;
  return action_id ? post("click", { key, action_id, value }) : null;
}

export function ask(question, style) {
  dialog.querySelector("h2").textContent = question.title;
  dialog.querySelector("p").textContent = question.text;
  deny.textContent = question.deny;
  confirm.textContent = question.confirm;
  confirm.className = `button ${style ?? "primary"}`;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "confirm"), { once: true });
  });
}
