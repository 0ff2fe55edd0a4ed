// Puts the watcher's parts in place without moving what is under a finger, the pointer or the focus.

import { element, morph, parse } from "./dom.js";
import { localize } from "./strip.js";

/** @typedef {[id: string, html: string | null][]} Parts The summary, the activity, and then the cards in their order. */

/** A finger is taken to be near for this long after a touch. */
const LINGER_MS = 5000;
const cards = element("cards", HTMLElement);

/**
 * Updates that wait for a press to end, so that it ends on the button that it began on.
 * @type {Parts[] | null}
 */
let deferred = null;
/** @type {Element | null} */
let touched = null;

let lingering = 0;
let order = [...cards.children].map((card) => card.id);
let isSortDue = false;

/** @returns {Element | null} What must stay where it is. */
function anchor() {
  const hovered = matchMedia("(hover: hover)").matches ? cards.querySelector(":is(button, summary, a):hover") : null;
  return touched ?? hovered ?? cards.querySelector(":focus-visible");
}

/**
 * Scrolls by as much as the change has moved the anchor.
 * @param {() => void} change
 */
function steadily(change) {
  const fixed = anchor();
  const card = fixed?.closest(".card");
  const focusedCard = document.activeElement?.closest(".card");
  const [top, cardTop] = [fixed, card].map((it) => it?.getBoundingClientRect().top ?? 0);
  change();
  if (focusedCard instanceof HTMLElement && document.activeElement === document.body) focusedCard.focus({ preventScroll: true });
  if (!fixed?.isConnected && !card?.isConnected) return;
  if (touched && !touched.isConnected) touched = card ?? null;
  const moved = fixed?.isConnected ? fixed.getBoundingClientRect().top - top : (card?.getBoundingClientRect().top ?? 0) - cardTop;
  if (!moved) return;
  // A page that is shorter than the window could not scroll.
  document.body.style.minHeight = `${scrollY + moved + innerHeight}px`;
  scrollBy(0, moved);
}

/**
 * @param {string} id
 * @param {string} html
 * @param {boolean} isHeld
 */
function replace(id, html, isHeld) {
  const [old, fresh] = [document.getElementById(id), parse(html).firstElementChild];
  if (!fresh) return;
  localize(fresh);
  if (!old) return cards.append(fresh);
  const status = old.querySelector(".status");
  // If it shrank, another button would take the place of the one that was pressed.
  if (isHeld && status instanceof HTMLElement) status.style.minHeight = `${status.getBoundingClientRect().height}px`;
  morph(old, fresh);
}

/** Gives up the room that was held for shorter texts and ended sessions. */
function release() {
  for (const card of [...cards.children]) {
    if (!order.includes(card.id)) card.remove();
    card.querySelector(".status")?.removeAttribute("style");
  }
}

/** Puts those that need the owner first. An update alone never does, since a card would move just before a tap. */
export function sort() {
  touched = null;
  release();
  order.forEach((id, place) => {
    if (cards.children[place].id !== id) cards.insertBefore(element(id, HTMLElement), cards.children[place]);
  });
}

/** For a page that has just come into view, which nobody can be touching yet. */
export function sortOnNextUpdate() {
  isSortDue = true;
}

/** @param {Parts} parts */
export function update(parts) {
  if (deferred) return void deferred.push(parts);
  order = parts.slice(2).map(([id]) => id);
  const isHeld = anchor() !== null;
  steadily(() => {
    parts.forEach(([id, html]) => html && replace(id, html, isHeld));
    for (const card of cards.children) card.toggleAttribute("inert", !order.includes(card.id));
    if (!isHeld) release();
  });
  if (isSortDue) sort();
  isSortDue = false;
}

function endPress() {
  const waiting = deferred ?? [];
  deferred = null;
  waiting.forEach(update);
  clearTimeout(lingering);
  lingering = setTimeout(() => {
    touched = null;
    if (!anchor()) release();
  }, LINGER_MS);
}

addEventListener("pointerdown", ({ target }) => {
  if (!(target instanceof Element && cards.contains(target))) return;
  clearTimeout(lingering);
  touched = target.closest("button, summary, a") ?? target;
  isSortDue = false;
  deferred ??= [];
});
for (const end of ["pointerup", "pointercancel", "contextmenu"]) {
  // The updates wait a little longer, so that the click that follows the release comes first.
  addEventListener(end, () => setTimeout(endPress, 50));
}
