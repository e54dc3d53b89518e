// Helpers that build the page. Strings always become text nodes, never markup.

const present = (children) => children.flat(Infinity).filter(Boolean);

/** Returns an element. Children may be nested in arrays, and those that are false, null or empty are left out. */
export function el(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (value === undefined) continue;
    if (name.includes("-") || name === "list") node.setAttribute(name, value);
    else node[name] = value;
  }
  node.append(...present(children));
  return node;
}

export function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...present(children));
  return node;
}

export const fill = (node, ...children) => node.replaceChildren(...present(children));
export const box = (className, ...children) => el("div", { className }, ...children);
export const faint = (...children) => el("p", { className: "faint" }, ...children);
export const badge = ({ label, tone = "" }) => el("span", { className: `badge ${tone}` }, label);

let lastId = 0;
export const newId = () => `id-${++lastId}`;

/** Returns a list of [label, value]. Those without a value are left out. */
export const facts = (entries) =>
  el(
    "dl",
    {},
    entries.filter(([, value]) => value).map(([label, value]) => [el("dt", {}, label), el("dd", {}, value)]),
  );
