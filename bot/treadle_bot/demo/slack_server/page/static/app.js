// Holds what the page knows, and draws it.

import { click } from "./buttons.js";
import { drawContent, firstLine } from "./content.js";
import { complain, element, patchChildren } from "./dom.js";
import { openMenu } from "./menu.js";
import { countReplies, drawMessage } from "./message.js";
import { showModal } from "./modal.js";
import { Pane } from "./pane.js";
import { follow, post } from "./server.js";

const wide = matchMedia("(min-width: 1000px)");
const channelPane = new Pane(document.querySelector("#channel"));
const threadPane = new Pane(document.querySelector("#thread"));
const homePane = document.querySelector("#home");

const messages = new Map();
const unread = new Set();
const unfolded = new Set();
let channels = [];
let shortcuts = {};
let home = null;
let atHome = false;
let channelId = null;
let threadTs = null;
let threadWasChosen = false;
let newestOffered = "";
let pointerIsDown = false;

function onNews(news, fromScratch) {
  if (fromScratch) messages.clear();
  ({ channels, shortcuts } = news);
  if ("home" in news) home = news.home;
  if ("modal" in news) showModal(news.modal, channels);
  channelId ??= channels[0].id;
  for (const ts of news.deleted) messages.delete(ts);
  for (const message of news.messages) {
    if (!fromScratch && !messages.has(message.ts)) unread.add(message.channel);
    messages.set(message.ts, message);
  }
  const banner = document.querySelector("#banner");
  patchChildren(banner, [new Text(news.banner ?? "")]);
  banner.hidden = !news.banner;
  document.querySelector("#offline").hidden = true;
  // Nothing may move under a click or a selection that has begun.
  if (!pointerIsDown) draw();
}

function onOffline() {
  document.querySelector("#offline").hidden = false;
}

function draw() {
  if (!channelId) return;
  homePane.hidden = !atHome;
  channelPane.root.hidden = atHome;
  if (atHome) drawHome();
  else drawConversation();
  drawChannels();
}

function drawHome() {
  threadPane.root.hidden = true;
  const view = home
    ? element("div", { class: "body", "data-target": home.id }, drawContent(home.body, channels))
    : element("p", { class: "welcome" }, "Treadle has put nothing here yet.");
  patchChildren(homePane.querySelector(".view"), [view]);
}

function drawConversation() {
  const here = [...messages.values()].filter((message) => message.channel === channelId);
  const threads = Map.groupBy(here, (message) => message.thread);
  unread.delete(channelId);
  offerThread(here, threads);
  drawThread(messages.get(threadTs), threads.get(threadTs) ?? []);
  drawChannel(here, threads);
}

// Each new thread that the bot is in opens by itself once, unless a reply is being written
// or the person has opened another since they last wrote in the channel.
function offerThread(here, threads) {
  const { input, tray } = threadPane;
  if (!wide.matches || input.value || !tray.isEmpty || document.activeElement === input) return;
  if (threadTs && threadWasChosen) return;
  const newest = here.findLast((root) => threads.get(root.ts)?.some((one) => root.bot || one.bot));
  if (newest && newest.ts > newestOffered) {
    threadTs = newestOffered = newest.ts;
    threadWasChosen = false;
  }
}

function drawChannels() {
  const group = (title, members) => [element("h2", {}, title), ...members.map(drawChannelButton)];
  patchChildren(document.querySelector("#channels"), [
    element("button", { id: "go-home", class: "home", "aria-label": "Home", "aria-current": atHome || null }, "Home"),
    ...group("Channels", channels.filter(({ kind }) => kind !== "im")),
    ...group("Direct messages", channels.filter(({ kind }) => kind === "im")),
  ]);
}

function drawChannelButton({ id, name, kind }) {
  const attributes = {
    class: unread.has(id) ? `${kind} unread` : kind,
    "data-key": id,
    "data-channel": id,
    "aria-label": name,
    "aria-current": id === channelId && !atHome ? "true" : null,
  };
  return element("button", attributes, name);
}

function drawChannel(here, threads) {
  const { name, kind, archived } = channels.find(({ id }) => id === channelId);
  const title = kind === "im" ? name : `#${name}`;
  patchChildren(channelPane.title, [new Text(title)]);
  channelPane.input.disabled = archived;
  channelPane.input.placeholder = archived ? "This channel is archived" : `Message ${title}`;
  const articles = here
    .filter((message) => !message.thread || message.broadcast)
    .map((message) => {
      const replies = threads.get(message.ts) ?? [];
      const selected = message.ts === threadTs;
      return drawMessage(message, { channels, shortcuts, unfolded, replies, selected });
    });
  channelPane.show({ channel: channelId }, articles.length ? articles : [drawWelcome(title)]);
}

function drawWelcome(title) {
  const [mention, help] = ["@Treadle", "/loop help"].map((text) => element("code", {}, text));
  const hint = element("p", {}, "Ask ", mention, " anything, or type ", help, ".");
  return element("div", { class: "welcome" }, element("h3", {}, `Nothing in ${title} yet`), hint);
}

function drawThread(root, replies) {
  threadPane.root.hidden = !root;
  if (!root) return;
  const article = (message) => drawMessage(message, { channels, shortcuts, unfolded });
  const count = element("p", { class: "count" }, countReplies(replies) || "No replies yet");
  // Beside the channel the root is already in view, so its first line is enough.
  const lead = wide.matches ? [count] : [article(root), count];
  patchChildren(document.querySelector("#excerpt"), [new Text(firstLine(root.body))]);
  threadPane.show({ channel: channelId, thread: root.ts }, [...lead, ...replies.map(article)]);
}

async function onButton(button) {
  const { action, menu } = button.dataset;
  if (action) complain(button.closest(".pane, dialog"), await click(button));
  else if (menu && messages.has(menu)) openMenu(button, messages.get(menu), shortcuts);
  else if (button.id === "go-home") await goHome();
  else navigate(button);
}

async function goHome() {
  atHome = true;
  draw();
  complain(homePane, await post("home", {}));
}

function navigate(button) {
  const { channel, thread, fold } = button.dataset;
  if (channel) [channelId, threadTs, newestOffered, atHome] = [channel, null, "", false];
  if (thread) [threadTs, threadWasChosen] = [thread, true];
  if (fold && !unfolded.delete(fold)) unfolded.add(fold);
  if (button.id === "close") threadTs = null;
  draw();
}

function onPointerReleased() {
  if (!pointerIsDown) return;
  pointerIsDown = false;
  setTimeout(draw); // After the click that follows the release.
}

// Slack opens a link to one of its own messages in place.
function followLink(event, { origin, pathname, search }) {
  const channel = pathname.match(/^\/archives\/(\w+)\//)?.[1];
  if (origin !== location.origin || !channels.some(({ id }) => id === channel)) return;
  event.preventDefault();
  navigate({ dataset: { channel, thread: new URLSearchParams(search).get("thread_ts") } });
}

document.addEventListener("click", (event) => {
  const [button, link] = ["button", "a"].map((tag) => event.target.closest(tag));
  if (button) onButton(button);
  else if (link) followLink(event, link);
});
addEventListener("pointerdown", ({ button }) => {
  pointerIsDown = button === 0;
});
for (const type of ["pointerup", "pointercancel", "contextmenu", "blur"]) {
  addEventListener(type, onPointerReleased);
}
wide.addEventListener("change", draw);
follow({ onNews, onOffline });
channelPane.root.addEventListener("submit", () => (threadWasChosen = false));
