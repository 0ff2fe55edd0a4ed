// Finds, makes and updates elements.

/** The reader or a script sets these, so the watcher's markup does not overrule them. */
const LOCAL_ATTRIBUTES = ["open", "style"];

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 * @returns {T}
 */
export function element(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`the page has no ${id}`);
  return found;
}

/**
 * @param {string} html Markup from the watcher, which has escaped all text in it.
 * @returns {DocumentFragment}
 */
export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 * @returns {HTMLElement}
 */
export function make(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/**
 * Makes `old` like `fresh` and touches nothing that is the same, so that the focus, a selection and a loaded image stay.
 * @param {Node} old
 * @param {Node} fresh
 */
export function morph(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (LOCAL_ATTRIBUTES.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const unmatched = [...old.childNodes];
  for (const child of [...fresh.childNodes]) {
    const place = unmatched.findIndex((candidate) => identity(candidate) === identity(child));
    if (place < 0) {
      old.insertBefore(child, unmatched[0] ?? null);
    } else {
      unmatched.splice(0, place).forEach((passed) => passed.remove());
      morph(unmatched.splice(0, 1)[0], child);
    }
  }
  unmatched.forEach((left) => left.remove());
}

/**
 * @param {Node} node
 * @returns {string}
 */
function identity(node) {
  return `${node.nodeName} ${node instanceof HTMLElement ? (node.dataset.key ?? node.id) : ""}`;
}
