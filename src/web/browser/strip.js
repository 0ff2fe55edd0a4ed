// Gives times in the reader's zone: those in the activity, each strip's axis, and the details that a tap asks for.

import { make, morph } from "./dom.js";

const [HOUR, DAY] = [3600, 24 * 3600];
/** A tap covers this many seconds on each side, which is about a fingertip on a phone. */
const REACH = HOUR;

const FORMATS = {
  hour: new Intl.DateTimeFormat([], { hour: "numeric" }),
  minute: new Intl.DateTimeFormat([], { timeStyle: "short" }),
  second: new Intl.DateTimeFormat([], { timeStyle: "medium" }),
  day: new Intl.DateTimeFormat([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" }),
};

/**
 * The time that was tapped, by the card's id. All times here are seconds since 1970.
 * @type {Map<string, number>}
 */
const chosen = new Map();

/** @param {Element} part */
export function localize(part) {
  for (const time of part.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    time.textContent = FORMATS[date.toDateString() === new Date().toDateString() ? "second" : "day"].format(date);
  }
  const [now, at] = [endOf(part), chosen.get(part.id)];
  part.querySelector(".axis")?.replaceChildren(...axis(now, at));
  part.querySelector(".moments")?.replaceChildren(...(at ? moments(part, now, at) : []));
  part.querySelector(".strip")?.setAttribute("aria-expanded", String(Boolean(at)));
}

/**
 * @param {Element} card
 * @returns {number}
 */
function endOf(card) {
  return Number(card.querySelector(".history")?.getAttribute("data-now"));
}

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @returns {SVGElement}
 */
function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  return made;
}

/**
 * A mark every six hours by the reader's clock, and a line under what was tapped.
 * @param {number} now
 * @param {number | undefined} tapped
 * @returns {SVGElement[]}
 */
function axis(now, tapped) {
  const percent = (/** @type {number} */ at) => (100 * (at - now + DAY)) / DAY;
  const shapes = [];
  for (let at = new Date((now - DAY) * 1000).setMinutes(60, 0, 0) / 1000; at < now; at += HOUR) {
    if (new Date(at * 1000).getHours() % 6 !== 0) continue;
    const x = `${percent(at)}%`;
    const label = shape("text", { x, y: "16", "text-anchor": percent(at) < 6 ? "start" : percent(at) > 94 ? "end" : "middle" });
    label.textContent = FORMATS[FORMATS.hour.resolvedOptions().hour12 ? "hour" : "minute"].format(at * 1000);
    shapes.push(shape("rect", { x, width: "1", height: "4" }), label);
  }
  if (tapped) shapes.push(shape("rect", { class: "tapped", x: `${percent(tapped - REACH)}%`, width: `${(200 * REACH) / DAY}%`, y: "1", height: "3" }));
  return shapes;
}

/**
 * @param {number} seconds
 * @returns {string}
 */
function length(seconds) {
  const minutes = Math.round(seconds / 60);
  if (seconds < 120) return `${seconds} s`;
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/**
 * The spans and actions that are near a tap, in order.
 * @param {Element} card
 * @param {number} now
 * @param {number} at
 * @returns {HTMLElement[]}
 */
function moments(card, now, at) {
  const clock = (/** @type {number} */ time) => FORMATS.minute.format(time * 1000);
  const near = [...card.querySelectorAll("rect")]
    .filter((rect) => rect.dataset.label)
    .map((rect) => {
      const [from, to] = [Number(rect.dataset.from), Number(rect.dataset.to ?? now)];
      return { rect, from, to, distance: Math.max(from - at, at - to, 0) };
    })
    .filter(({ distance }) => distance <= REACH)
    .sort((one, other) => one.from - other.from);
  if (near.length === 0) return [make("li", "", `Nothing is known of ${clock(at)}.`)];
  return near.map(({ rect, from, to }) => {
    const when = !rect.dataset.to ? `since ${clock(from)}` : from === to ? clock(from) : `${clock(from)} for ${length(to - from)}`;
    return make("li", "", make("span", `key ${rect.classList}`, rect.dataset.label ?? ""), " ", make("span", "", when));
  });
}

/**
 * @param {Element} card
 * @param {number | null} at With `null`, the details close.
 */
function choose(card, at) {
  if (at === null) chosen.delete(card.id);
  else chosen.set(card.id, Math.min(Math.max(at, endOf(card) - DAY + REACH), endOf(card) - REACH));
  const fresh = /** @type {Element} */ (card.cloneNode(true));
  localize(fresh);
  morph(card, fresh);
}

/**
 * @param {Event} event
 * @returns {Element | null | undefined} The card whose strip has the event.
 */
function cardOf({ target }) {
  return target instanceof Element ? target.closest(".strip")?.closest(".card") : null;
}

addEventListener("click", (event) => {
  const card = cardOf(event);
  const bar = card?.querySelector(".bar")?.getBoundingClientRect();
  if (!card || !bar) return;
  const [open, isKeyboard] = [chosen.get(card.id), event.detail === 0];
  const at = endOf(card) - (isKeyboard ? 0 : (DAY * (bar.right - event.clientX)) / bar.width);
  choose(card, open && (isKeyboard || Math.abs(open - at) <= REACH) ? null : at);
});

addEventListener("keydown", (event) => {
  const [card, step] = [cardOf(event), { ArrowLeft: -2 * REACH, ArrowRight: 2 * REACH }[event.key]];
  if (card && step) choose(card, (chosen.get(card.id) ?? endOf(card)) + step);
});
