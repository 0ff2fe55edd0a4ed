// Sends the buttons' requests, and follows each to its outcome.

import { element, parse } from "./dom.js";
import { toast } from "./toasts.js";

/** @typedef {{ok: boolean, message: Node | string}} Outcome */
/** @typedef {{stage: "sent" | "accepted"} | {stage: "ended", ok: boolean, html: string}} Progress */

const [FIRST_CHECK_MS, LONGEST_CHECK_MS] = [50, 1000];
/** A check that hangs must not keep the next one from showing that the page is in view. */
const CHECK_TIMEOUT_MS = 5000;

/**
 * Whether each order that this page follows is to end with the page, by its ticket.
 * @type {Map<string, boolean>}
 */
const followed = new Map();

/**
 * @param {string} path
 * @param {Record<string, string>} fields
 * @param {RequestInit} [options]
 * @returns {Promise<Response | null>} `null` if the watcher cannot be reached.
 */
function post(path, fields, options) {
  return fetch(path, { method: "POST", body: new URLSearchParams(fields), ...options }).catch(() => null);
}

/**
 * @param {Response | null} response
 * @returns {Promise<Outcome>}
 */
async function failure(response) {
  if (response?.status === 401) return { ok: false, message: "Nothing was done, because the page's key has changed." };
  return { ok: false, message: response ? await response.text() : "The watcher cannot be reached." };
}

/**
 * @param {"begin" | "accept"} path
 * @param {Record<string, string>} fields
 * @param {() => void} [onAccepted]
 * @returns {Promise<Outcome | null>} `null` if this page follows the same order already.
 */
export async function act(path, fields, onAccepted) {
  const begun = await post(path, fields);
  if (!begun?.ok) return failure(begun);
  /** @type {{ticket: string, is_attended: boolean}} */
  const { ticket, is_attended: isAttended } = await begun.json();
  if (followed.has(ticket)) return null;
  followed.set(ticket, isAttended);
  return follow(ticket, onAccepted).finally(() => followed.delete(ticket));
}

/**
 * @param {string} ticket
 * @param {() => void} [onAccepted]
 * @returns {Promise<Outcome>}
 */
async function follow(ticket, onAccepted) {
  for (let wait = FIRST_CHECK_MS; ; wait = Math.min(2 * wait, LONGEST_CHECK_MS)) {
    await new Promise((resolve) => setTimeout(resolve, wait));
    // The watcher takes a lack of checks to mean that nobody is looking.
    if (document.hidden) continue;
    const response = await post("check", { ticket }, { signal: AbortSignal.timeout(CHECK_TIMEOUT_MS) });
    // A proxy answers with a server error while it cannot reach the watcher.
    if (!response || response.status >= 500) continue;
    if (!response.ok) return failure(response);
    /** @type {Progress | null} */
    const progress = await response.json().catch(() => null);
    if (progress?.stage === "ended") return { ok: progress.ok, message: parse(progress.html) };
    if (progress?.stage === "accepted") onAccepted?.();
  }
}

/**
 * @param {string} label
 * @param {string} name
 * @param {string} consequence
 * @returns {Promise<boolean>}
 */
function confirmed(label, name, consequence) {
  const dialog = element("confirm", HTMLDialogElement);
  element("question", HTMLElement).textContent = `${name}: ${label}?`;
  element("consequence", HTMLElement).textContent = consequence;
  element("proceed", HTMLElement).textContent = label;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

/**
 * @param {HTMLButtonElement} button
 * @returns {Promise<Outcome | null>}
 */
async function press(button) {
  // The fields are read before the question is asked, so that what is sent is what was confirmed.
  const { action, offer, copy, cancel, confirm: consequence } = button.dataset;
  const card = button.closest("article");
  const { name = "", host } = card?.dataset ?? {};
  if (copy) {
    // A page that may not use the clipboard still shows what to copy.
    const isCopied = await navigator.clipboard?.writeText(copy).then(() => true, () => false);
    return { ok: true, message: isCopied ? `Copied: ${copy}` : copy };
  }
  if (cancel) {
    const response = await post("cancel", { ticket: cancel });
    return response?.ok ? null : failure(response);
  }
  if (!(action || offer) || (consequence && !(await confirmed(button.textContent ?? "", card?.ariaLabel ?? name, consequence)))) return null;
  return action ? act("begin", { action, name, ...(host && { host }), confirmed: String(Boolean(consequence)) }) : act("accept", { offer: offer ?? "" });
}

element("cards", HTMLElement).addEventListener("click", async ({ target, detail: clicks }) => {
  // A double click counts once, because its second click on Pause would land on Unpause.
  if (!(target instanceof HTMLButtonElement) || target.ariaDisabled === "true" || clicks > 1) return;
  const outcome = await press(target);
  if (outcome) toast(outcome);
});

addEventListener("pagehide", () => {
  followed.forEach((isAttended, ticket) => isAttended && post("cancel", { ticket }, { keepalive: true }));
});
