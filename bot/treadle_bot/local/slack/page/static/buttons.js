// Presses a message's button, after asking its question if it has one.

import { post } from "./server.js";

const dialog = document.querySelector("dialog");
const [deny, confirm] = dialog.querySelectorAll("button");

for (const button of [deny, confirm]) {
  button.addEventListener("click", () => dialog.close(button.value));
}

// Resolves to a sentence that says what went wrong, or to null.
export async function press(button) {
  const { action_id, value, style, question } = JSON.parse(button.dataset.action);
  const ts = button.closest("article").dataset.key;
  if (question && !(await ask(question, style))) return null;
  if (button.dataset.url) window.open(button.dataset.url, "_blank", "noreferrer");
  return action_id ? post("click", { ts, action_id, value }) : null;
}

function ask(question, style) {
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
