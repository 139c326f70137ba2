// Draws one message: author, content, files, reactions and the way into its thread.

import { drawContent } from "./content.js";
import { element } from "./dom.js";
import { hasMenu } from "./menu.js";

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const CALENDAR = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const SHORT_PREVIEW_LINES = 10;

export function drawMessage(message, { channels, shortcuts, unfolded, replies, selected }) {
  const kinds = [message.ephemeral && "ephemeral", message.tombstone && "tombstone", selected && "selected"];
  const attributes = {
    "data-key": message.ts,
    "data-target": message.ts,
    class: kinds.filter(Boolean).join(" "),
  };
  const body = element(
    "div",
    { class: "body" },
    drawByline(message),
    drawContent(message.body, channels),
    ...message.files.map((file) => drawFile(file, unfolded.has(file.id))),
    drawFooter(message, replies),
  );
  const more = { class: "more", "data-menu": message.ts, "aria-label": "Message actions", "aria-haspopup": "menu" };
  const menu = hasMenu(message, shortcuts) && element("button", more, "⋮");
  return element("article", attributes, drawAvatar(message), body, menu);
}

export function countReplies(replies) {
  const count = replies.filter((reply) => !reply.ephemeral).length;
  return count ? `${count} ${count === 1 ? "reply" : "replies"}` : "";
}

function drawAvatar({ bot, author }) {
  if (bot) return element("img", { class: "avatar", src: "static/icon.svg", alt: "" });
  return element("span", { class: "avatar", "aria-hidden": "true" }, author[0].toUpperCase());
}

function drawByline({ author, app, ts, ephemeral, edited }) {
  const date = new Date(Number(ts) * 1000);
  const today = date.toDateString() === new Date().toDateString();
  return element(
    "div",
    { class: "byline" },
    element("b", {}, author),
    app && element("span", { class: "badge" }, "app"),
    element("time", { datetime: date.toISOString() }, (today ? CLOCK : CALENDAR).format(date)),
    edited && element("span", { class: "edited" }, "(edited)"),
    ephemeral && element("span", { class: "private" }, "Only visible to you"),
  );
}

function drawFooter(message, replies) {
  const reactions = message.reactions.map(({ name, glyph }) =>
    element("span", { class: "reaction", role: "img", "aria-label": name, title: name }, glyph),
  );
  const opener = replies && !message.ephemeral && drawOpener(message, replies);
  return element("div", { class: "footer" }, ...reactions, opener);
}

function drawOpener({ thread, ts }, replies) {
  const label = thread ? "View thread" : countReplies(replies);
  const attributes = {
    class: label ? "replies" : "replies unanswered",
    "data-key": "replies",
    "data-thread": thread ?? ts,
  };
  return element("button", attributes, label || "Reply in thread");
}

function drawFile(file, unfolded) {
  const link = { href: `files/${file.id}`, download: file.name, title: `Download ${file.name}` };
  const caption = element(
    "figcaption",
    {},
    element("a", link, file.name),
    element("span", {}, file.title === file.name ? "" : `${file.title} · `, size(file.size)),
  );
  if (file.image) {
    const image = element("img", { src: link.href, alt: file.name });
    return element("figure", { "data-key": file.id, class: "image" }, caption, image);
  }
  const preview = file.preview ? drawPreview(file, unfolded) : [];
  return element("figure", { "data-key": file.id }, caption, ...preview);
}

function drawPreview({ id, name, preview, cut }, unfolded) {
  const lines = preview.trimEnd().split("\n");
  const isDiff = /\.(diff|patch)$/.test(name);
  const shown = lines
    .slice(0, unfolded ? undefined : SHORT_PREVIEW_LINES)
    .map((line) => element("span", { class: isDiff ? diffKind(line) : null }, `${line}\n`));
  const folds = lines.length > SHORT_PREVIEW_LINES;
  return [
    element("pre", {}, ...shown),
    cut && (unfolded || !folds) && element("p", {}, "Download the file to see the rest."),
    folds && element("button", { "data-fold": id }, unfolded ? "Show less" : "Show more"),
  ];
}

function diffKind(line) {
  if (/^(diff |index |@@|\+\+\+ |--- )/.test(line)) return "heading";
  return { "+": "added", "-": "removed" }[line[0]];
}

function size(bytes) {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}
