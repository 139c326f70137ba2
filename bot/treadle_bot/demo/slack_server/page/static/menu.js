// A message's menu: the app's shortcuts, and editing or deleting one's own message.

import { ask } from "./buttons.js";
import { complain, element, onEnter } from "./dom.js";
import { post } from "./server.js";

const MARGIN_PX = 8;
const DELETION = {
  title: "Delete message",
  text: "Delete this message? This cannot be undone.",
  confirm: "Delete",
  deny: "Cancel",
};

const menu = document.querySelector("#menu");
const editor = document.querySelector("#editor");
const draft = editor.querySelector("textarea");

export function hasMenu(message, shortcuts) {
  return choices(message, shortcuts).length > 0;
}

export function openMenu(button, message, shortcuts) {
  const place = button.closest(".pane");
  const items = choices(message, shortcuts).map(({ name, style, act }) => {
    const item = element("button", { role: "menuitem", class: style }, name);
    item.addEventListener("click", async () => {
      menu.hidePopover();
      complain(place, await act());
    });
    return item;
  });
  menu.replaceChildren(...items);
  menu.showPopover();
  placeBeside(button.getBoundingClientRect());
  items[0].focus();
}

function choices({ ts: key, typed, ephemeral, tombstone }, shortcuts) {
  if (ephemeral || tombstone) return [];
  const offered = Object.entries(shortcuts).map(([callback_id, name]) => ({
    name,
    act: () => post("shortcut", { key, callback_id }),
  }));
  if (typed === null) return offered;
  const remove = async () => ((await ask(DELETION, "danger")) ? post("delete", { key }) : null);
  return [
    ...offered,
    { name: "Edit", act: () => edit(key, typed) },
    { name: "Delete", style: "danger", act: remove },
  ];
}

function placeBeside({ top, right, bottom }) {
  const fitsBelow = bottom + menu.offsetHeight + MARGIN_PX < innerHeight;
  menu.style.top = `${fitsBelow ? bottom : Math.max(MARGIN_PX, top - menu.offsetHeight)}px`;
  menu.style.left = `${Math.max(MARGIN_PX, right - menu.offsetWidth)}px`;
}

function edit(key, typed) {
  editor.dataset.target = key;
  draft.value = typed;
  complain(editor, null);
  editor.showModal();
}

async function save() {
  const problem = await post("edit", { key: editor.dataset.target, text: draft.value });
  complain(editor, problem);
  if (!problem) editor.close();
}

menu.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const items = [...menu.children];
  items.at((items.indexOf(event.target) + step) % items.length).focus();
});
onEnter(draft, save);
editor.querySelector("[value=save]").addEventListener("click", save);
editor.querySelector("[value=cancel]").addEventListener("click", () => editor.close());
