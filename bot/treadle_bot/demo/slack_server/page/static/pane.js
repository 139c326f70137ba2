// A list of messages above a composer: the channel, or the thread.

import { complain, onEnter, patchChildren } from "./dom.js";
import { post } from "./server.js";
import { encodeFiles, Tray } from "./tray.js";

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
    this.tray = new Tray(root);
    this.#listen(root.querySelector("form"));
  }

  // `place` is where the composer posts: { channel, thread }.
  show(place, nodes) {
    this.#noticeScroll();
    if (key(place) !== key(this.#place)) this.#moveTo(place);
    patchChildren(this.list, nodes);
    this.#follow();
  }

  #listen(form) {
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#send();
    });
    onEnter(this.input, () => this.#send());
    this.input.addEventListener("input", () => complain(this.root, null));
    this.scroller.addEventListener("scroll", () => this.#noticeScroll());
    const sizes = new ResizeObserver(() => this.#follow());
    sizes.observe(this.scroller);
    sizes.observe(this.list); // It grows when an image has loaded.
  }

  #moveTo(place) {
    // What was typed before the first news arrived belongs to the first place.
    if (this.#place.channel) {
      this.#drafts.set(key(this.#place), { text: this.input.value, files: this.tray.take() });
      const { text = "", files = [] } = this.#drafts.get(key(place)) ?? {};
      this.input.value = text;
      this.tray.add(files);
    }
    this.#place = place;
    this.#following = true;
    complain(this.root, null);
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
    const [place, text] = [this.#place, this.input.value];
    if (!text.trim() && this.tray.isEmpty) return;
    const held = this.tray.take();
    this.input.value = "";
    this.#following = true;
    const problem = await encodeFiles(held).then(
      (files) => post("send", { ...place, text, files }),
      (error) => error.message,
    );
    if (problem) {
      this.input.value ||= text;
      this.tray.add(held);
    }
    complain(this.root, problem);
  }
}

function key({ channel, thread }) {
  return `${channel} ${thread}`;
}
