// The files that wait in a composer until its message is sent.

import { complain, element } from "./dom.js";

const MAX_MEGABYTES = 10;

export class Tray {
  #files = [];

  constructor(root) {
    this.root = root;
    this.list = root.querySelector(".tray");
    const picker = root.querySelector("input[type=file]");
    root.querySelector(".attach").addEventListener("click", () => picker.click());
    picker.addEventListener("change", () => {
      this.add([...picker.files]);
      picker.value = "";
      root.querySelector("textarea").focus();
    });
  }

  get isEmpty() {
    return this.#files.length === 0;
  }

  add(files) {
    const kept = this.#files.filter(({ name }) => !files.some((file) => file.name === name));
    const all = [...kept, ...files];
    const fits = all.reduce((bytes, { size }) => bytes + size, 0) <= MAX_MEGABYTES * 1e6;
    complain(this.root, fits ? null : `A message can carry at most ${MAX_MEGABYTES} MB of files.`);
    if (fits) this.#hold(all);
  }

  take() {
    const files = this.#files;
    this.#hold([]);
    return files;
  }

  #hold(files) {
    this.#files = files;
    this.list.replaceChildren(...files.map((file) => this.#drawChip(file)));
  }

  #drawChip(file) {
    const remove = element("button", { type: "button", "aria-label": `Remove ${file.name}` }, "×");
    remove.addEventListener("click", () => this.#hold(this.#files.filter((held) => held !== file)));
    return element("li", {}, element("span", {}, file.name), remove);
  }
}

// Resolves to { name: base64 }.
export async function encodeFiles(files) {
  return Object.fromEntries(await Promise.all(files.map(async (file) => [file.name, await base64(file)])));
}

function base64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",").at(-1));
    reader.onerror = () => reject(new Error(`${file.name} could not be read.`));
    reader.readAsDataURL(file);
  });
}
