/** Make an element. A string among the children becomes a text node, never HTML. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export function button(label, onclick, className = "") {
  return element("button", { type: "button", onclick, className }, label);
}

const drawnFrom = new WeakMap();

/**
 * Give `parent` one child for each item, and call `draw` only for the items that have changed.
 * The other children stay in place, and so keep their selection, focus and frames.
 * `draw` also gets the old child, which it may update and return.
 */
export function updateChildren(parent, items, draw, describe = JSON.stringify) {
  items.forEach((item, index) => {
    const old = parent.children[index];
    const description = describe(item);
    if (old && drawnFrom.get(old) === description) return;
    const child = draw(item, old);
    drawnFrom.set(child, description);
    if (!old) parent.append(child);
    else if (child !== old) old.replaceWith(child);
  });
  while (parent.children.length > items.length) parent.lastElementChild.remove();
}
