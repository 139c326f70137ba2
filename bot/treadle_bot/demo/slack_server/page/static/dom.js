// Builds and updates elements. Strings always become text nodes.

export function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null && value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}

// Shows a sentence on the problem line of a pane or dialog, or clears the line.
export function complain(place, problem) {
  const line = place.querySelector(".problem");
  line.textContent = problem ?? "";
  line.hidden = !problem;
}

export function onEnter(textarea, act) {
  textarea.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    act();
  });
}

// Makes `parent` hold `wanted`, touching only what differs, so that focus, selection and scroll
// positions survive. A node with a data-key is only ever matched with one of the same key.
export function patchChildren(parent, wanted) {
  const spare = Map.groupBy([...parent.childNodes], identity);
  const kept = wanted.map((node) => patch(spare.get(identity(node))?.shift(), node));
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of kept) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function identity(node) {
  return `${node.nodeName} ${node.dataset?.key ?? node.className}`;
}

function patch(old, wanted) {
  if (!old) return wanted;
  if (old.isEqualNode(wanted)) return old;
  if (old.nodeType === Node.TEXT_NODE) {
    patchText(old, wanted.data);
  } else {
    patchAttributes(old, wanted);
    patchChildren(old, [...wanted.childNodes]);
  }
  return old;
}

function patchText(old, text) {
  let same = 0;
  while (same < text.length && old.data[same] === text[same]) same += 1;
  old.replaceData(same, old.length - same, text.slice(same));
}

function patchAttributes(old, wanted) {
  for (const name of old.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) old.setAttribute(name, value);
}
