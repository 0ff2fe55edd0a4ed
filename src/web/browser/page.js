// Keeps the page in touch with the watcher, and says so when it is not.

import "./actions.js";
import "./new.js";
import { element } from "./dom.js";
import { sort, sortOnNextUpdate, update } from "./layout.js";
import { localize } from "./strip.js";

/** The watcher counts as gone after three missed heartbeats. */
const SILENCE_MS = 16_000;
const RETRY_MS = 1000;
const BACKGROUND_MS = 3000;
const TITLE = document.title;

/** It ends the connection or the wait that is under way. */
let attempt = new AbortController();

/**
 * Sets the title and the banner.
 * @param {number | "gone" | "refused"} state A number is how many sessions need the owner.
 */
function show(state) {
  for (const id of ["gone", "refused"]) element(id, HTMLElement).hidden = state !== id;
  document.title = state === 0 ? TITLE : `(${typeof state === "number" ? state : "?"}) ${TITLE}`;
}

/**
 * Asks for the title's count. Unlike a stream's error, the answer tells a changed key from a watcher that has gone.
 * @param {AbortSignal} signal
 * @returns {Promise<number | "gone" | "refused">}
 */
async function probe(signal) {
  const response = await fetch("needy", { signal: AbortSignal.any([signal, AbortSignal.timeout(SILENCE_MS)]) }).catch(() => null);
  if (response?.status === 401 || response?.status === 403) return "refused";
  return response?.ok ? response.json().catch(() => "gone") : "gone";
}

/**
 * Applies the watcher's updates until they stop.
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
function listen(signal) {
  return new Promise((resolve) => {
    const events = new EventSource("events");
    const end = () => {
      clearTimeout(timer);
      events.close();
      signal.removeEventListener("abort", end);
      resolve();
    };
    let timer = setTimeout(end, SILENCE_MS);
    signal.addEventListener("abort", end);
    events.onerror = end;
    events.onmessage = (event) => {
      clearTimeout(timer);
      timer = setTimeout(end, SILENCE_MS);
      update(JSON.parse(event.data));
      show(Number(element("summary", HTMLElement).dataset.needy));
    };
  });
}

/** A hidden tab keeps no connection, since a browser has only six for all its tabs. */
async function connect() {
  attempt.abort();
  const { signal } = (attempt = new AbortController());
  while (!signal.aborted) {
    if (!document.hidden) await listen(signal);
    const state = await probe(signal);
    if (signal.aborted) return;
    // Without their stream the cards are out of date, even if the count is not.
    show(document.hidden || state === "refused" ? state : "gone");
    if (state === "refused") return;
    await new Promise((resolve) => setTimeout(resolve, document.hidden ? BACKGROUND_MS : RETRY_MS));
  }
}

element("summary", HTMLElement).onclick = ({ target }) => {
  if (target instanceof HTMLButtonElement) sort();
};
document.onvisibilitychange = () => {
  sortOnNextUpdate();
  connect();
};
document.querySelectorAll(".card, #activity").forEach(localize);
connect();
