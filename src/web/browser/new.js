// The form for a new session.

import { act } from "./actions.js";
import { element, parse } from "./dom.js";
import { toast } from "./toasts.js";

const dialog = element("new", HTMLDialogElement);
const form = element("new-form", HTMLFormElement);
const [name, folder] = [element("new-name", HTMLInputElement), element("new-folder", HTMLInputElement)];
const [error, start] = [element("new-error", HTMLElement), element("new-start", HTMLButtonElement)];

/** Shows the suggestions that contain what was typed, or all if none does. */
function suggest() {
  const all = [...element("folders", HTMLElement).querySelectorAll("button")];
  const matching = all.filter(({ value }) => value.toLowerCase().includes(folder.value.trim().toLowerCase()));
  all.forEach((suggestion) => (suggestion.hidden = matching.length > 0 && !matching.includes(suggestion)));
}

element("open-new", HTMLElement).onclick = async () => {
  error.replaceChildren();
  dialog.showModal();
  const response = await fetch("folders").catch(() => null);
  if (!response?.ok) return;
  const suggestions = parse(await response.text());
  element("folders", HTMLElement).replaceWith(suggestions);
  suggest();
};
element("new-cancel", HTMLElement).onclick = () => dialog.close();
folder.oninput = suggest;

form.addEventListener("click", ({ target }) => {
  const suggestion = target instanceof Element ? target.closest("#folders button") : null;
  if (!(suggestion instanceof HTMLButtonElement)) return;
  folder.value = suggestion.value;
  if (!name.value.trim()) name.value = suggestion.value.split("/").at(-1) ?? "";
  error.replaceChildren();
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  start.disabled = true;
  let isAccepted = false;
  const accept = () => {
    if (isAccepted) return;
    isAccepted = true;
    start.disabled = false;
    form.reset();
    dialog.close();
  };
  const outcome = await act("begin", { action: "new", name: name.value, folder: folder.value }, accept);
  if (!isAccepted) start.disabled = false;
  if (outcome && !outcome.ok && !isAccepted && dialog.open) return error.replaceChildren(outcome.message);
  accept();
  if (outcome) toast(outcome);
});
