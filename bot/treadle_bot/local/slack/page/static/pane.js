// A list of messages above a composer: the channel, or the thread.

import { patchChildren } from "./dom.js";
import { post } from "./server.js";

const NEAR_END_PX = 32;

export class Pane {
  #place = {};
  #drafts = new Map();
  #following = true;
  #scrolledTo = 0;

  constructor(root) {
    this.root = root;
    this.title = root.querySelector("h2");
    this.input = root.querySelector("textarea");
    this.scroller = root.querySelector(".scroller");
    this.list = root.querySelector(".messages");
    this.problem = root.querySelector(".problem");
    this.#listen(root.querySelector("form"));
  }

  // `place` is where the composer posts: { channel, thread }.
  show(place, nodes) {
    this.#noticeScroll();
    if (key(place) !== key(this.#place)) this.#moveTo(place);
    patchChildren(this.list, nodes);
    this.#follow();
  }

  complain(problem) {
    this.problem.textContent = problem ?? "";
    this.problem.hidden = !problem;
  }

  #listen(form) {
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#send();
    });
    this.input.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      this.#send();
    });
    this.input.addEventListener("input", () => this.complain(null));
    this.scroller.addEventListener("scroll", () => this.#noticeScroll());
    new ResizeObserver(() => this.#follow()).observe(this.scroller);
  }

  #moveTo(place) {
    this.#drafts.set(key(this.#place), this.input.value);
    // What was typed before the first news arrived belongs to the first place.
    if (this.#place.channel) this.input.value = this.#drafts.get(key(place)) ?? "";
    this.#place = place;
    this.#following = true;
    this.complain(null);
  }

  #noticeScroll() {
    const { scrollHeight, scrollTop, clientHeight } = this.scroller;
    if (scrollHeight - scrollTop - clientHeight < NEAR_END_PX) this.#following = true;
    else if (scrollTop < this.#scrolledTo) this.#following = false;
    this.#scrolledTo = scrollTop;
  }

  #follow() {
    if (this.#following) this.scroller.scrollTop = this.scroller.scrollHeight;
    this.#scrolledTo = this.scroller.scrollTop;
  }

  async #send() {
    const text = this.input.value;
    if (!text.trim()) return;
    this.input.value = "";
    this.#following = true;
    const problem = await post("send", { ...this.#place, text });
    if (problem) this.input.value ||= text;
    this.complain(problem);
  }
}

function key({ channel, thread }) {
  return `${channel} ${thread}`;
}
