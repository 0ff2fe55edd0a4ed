// Shows outcomes for a short while.

import { element, make } from "./dom.js";

/** More would cover a phone's screen. */
const MOST = 3;

/**
 * A failure stays up longer, and a tap dismisses either.
 * @param {{ok: boolean, message: Node | string}} outcome
 */
export function toast({ ok, message }) {
  const toasts = element("toasts", HTMLElement);
  const note = toasts.appendChild(make("p", ok ? "" : "failed", message));
  note.onclick = () => note.remove();
  setTimeout(() => note.remove(), ok ? 5000 : 15_000);
  if (toasts.children.length > MOST) toasts.firstElementChild?.remove();
}
