// Draws the tree of nodes that the server made from a message's blocks.

import { element } from "./dom.js";

const TAGS = {
  bold: "strong",
  italic: "em",
  strike: "s",
  code: "code",
  mention: "span",
  paragraph: "p",
  pre: "pre",
  quote: "blockquote",
  header: "h3",
  divider: "hr",
};
const SAFE_LINK = /^(https?:\/\/|mailto:)/i;

export function drawContent(node, channels) {
  switch (node.kind) {
    case "text":
      return node.text;
    case "link":
      return drawLink(node);
    case "button":
      return drawButton(node);
    case "channel":
      return drawChannel(node, channels);
    default: {
      const children = node.children.map((child) => drawContent(child, channels));
      return element(TAGS[node.kind] ?? "div", { class: node.kind }, node.text, ...children);
    }
  }
}

export function firstLine(node) {
  if (node.kind in TAGS) return words(node).split("\n")[0];
  return node.children.map(firstLine).find(Boolean) ?? "";
}

function words(node) {
  return node.text + node.children.map(words).join("");
}

function drawLink({ text, target }) {
  if (!SAFE_LINK.test(target)) return text;
  return element("a", { href: target, title: target, target: "_blank", rel: "noreferrer" }, text);
}

function drawChannel({ text, target }, channels) {
  const channel = channels.find(({ id }) => id === target);
  return element("span", { class: "mention" }, channel ? `#${channel.name}` : text);
}

function drawButton({ text, action }) {
  const attributes = {
    type: "button",
    class: `button ${action.style ?? ""}`,
    "data-key": JSON.stringify([action.action_id, action.value]),
    "data-action": JSON.stringify(action),
  };
  return element("button", attributes, text);
}
