// Puts the parts that the watcher pushes in place, and sends the buttons' requests.

/** The watcher counts as gone after three missed heartbeats. */
const SILENCE_MS = 16_000;
const RETRY_MS = 1000;
/** A browser has six connections to us. A request past them would wait unseen, and act long after the click. */
const MAX_PENDING = 3;
const TITLE = document.title;

let pending = 0;
/**
 * Updates that wait for a press to end, since replacing its button would lose the click.
 * @type {[string, string | null][][] | null}
 */
let deferred = null;
/** @type {() => void} */
let disconnect = () => {};

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 * @returns {T}
 */
function element(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`the page has no ${id}`);
  return found;
}

/**
 * Keeps the focus, and an open link open.
 * @param {string} id
 * @param {string} html
 */
function replace(id, html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  const [old, fresh] = [document.getElementById(id), template.content.firstElementChild];
  if (!(fresh instanceof HTMLElement)) return;
  if (!old) return element("cards", HTMLElement).append(fresh);
  const focused = old.contains(document.activeElement) ? document.activeElement : null;
  fresh.querySelector("details")?.toggleAttribute("open", old.querySelector("details")?.open ?? false);
  old.replaceWith(fresh);
  if (focused instanceof HTMLElement) {
    const twin = fresh.querySelector(focused.dataset.action ? `[data-action=${focused.dataset.action}]` : focused.tagName);
    (twin instanceof HTMLElement ? twin : fresh).focus({ preventScroll: true });
  }
}

/** @param {[string, string | null][]} parts */
function update(parts) {
  parts.forEach(([id, html]) => html && replace(id, html));
  const cards = element("cards", HTMLElement);
  const ids = new Set(parts.slice(2).map(([id]) => id));
  [...cards.children].forEach((card) => ids.has(card.id) || card.remove());
  const focused = document.activeElement;
  [...ids].forEach((id, place) => {
    if (cards.children[place].id !== id) cards.insertBefore(element(id, HTMLElement), cards.children[place]);
  });
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
  const needy = element("summary", HTMLElement).dataset.needy;
  document.title = needy === "0" ? TITLE : `(${needy}) ${TITLE}`;
}

/** A hidden tab keeps no connection. */
function connect() {
  disconnect();
  if (document.hidden) return;
  const events = new EventSource("events");
  const lose = () => {
    disconnect();
    element("gone", HTMLElement).hidden = false;
    timer = setTimeout(connect, RETRY_MS);
  };
  let timer = setTimeout(lose, SILENCE_MS);
  disconnect = () => {
    clearTimeout(timer);
    events.close();
  };
  events.onerror = lose;
  events.onmessage = (event) => {
    clearTimeout(timer);
    timer = setTimeout(lose, SILENCE_MS);
    element("gone", HTMLElement).hidden = true;
    if (deferred) deferred.push(JSON.parse(event.data));
    else update(JSON.parse(event.data));
  };
}

/**
 * Shows `pending` until the work gives its own text. A failure stays up longer.
 * @param {string} pending
 * @param {() => Promise<string>} work
 */
async function toast(pending, work) {
  const note = element("toasts", HTMLElement).appendChild(document.createElement("p"));
  note.textContent = pending;
  try {
    note.textContent = await work();
  } catch (error) {
    note.textContent = error instanceof Error ? error.message : String(error);
    note.className = "failed";
  }
  setTimeout(() => note.remove(), note.className ? 12_000 : 4000);
}

/** @param {{action: string, name: string, folder?: string, confirmed?: string}} fields */
function act(fields) {
  return toast(`${fields.name}: working on it…`, async () => {
    if (pending >= MAX_PENDING) throw new Error(`${fields.name}: not sent, as ${pending} other actions are still waiting`);
    pending += 1;
    const response = await fetch("act", { method: "POST", body: new URLSearchParams(fields) }).catch(() => null);
    pending -= 1;
    if (!response?.ok) throw new Error(`${fields.name}: ${response ? await response.text() : "the watcher cannot be reached"}`);
    /** @type {{ok: boolean, outcome: string, detail: string, session: {name: string}}} */
    const result = await response.json();
    const text = `${result.session.name}: ${result.outcome === "refused" ? "Refused. " : ""}${result.detail}`;
    if (!result.ok) throw new Error(text);
    return text;
  });
}

/**
 * @param {string} id
 * @returns {Promise<boolean>}
 */
function ask(id) {
  const dialog = element(id, HTMLDialogElement);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

element("cards", HTMLElement).onclick = async ({ target, detail: clicks }) => {
  // A double click counts once, because its second click on Pause would land on Unpause.
  if (!(target instanceof HTMLButtonElement) || clicks > 1) return;
  const { action = "", command, confirm: consequence } = target.dataset;
  const name = target.closest("article")?.dataset.name ?? "";
  if (command) {
    // A page that may not use the clipboard still shows what to copy.
    return toast(command, () => navigator.clipboard.writeText(command).then(() => `Copied: ${command}`, () => command));
  }
  if (consequence) {
    element("question", HTMLElement).textContent = `${target.textContent} ${name}?`;
    element("consequence", HTMLElement).textContent = consequence;
    element("proceed", HTMLElement).textContent = target.textContent;
    if (!(await ask("confirm"))) return;
  }
  await act({ action, name, confirmed: String(Boolean(consequence)) });
};

element("new-cancel", HTMLElement).onclick = () => element("new", HTMLDialogElement).close();
element("open-new", HTMLElement).onclick = async () => {
  const [name, folder] = [element("new-name", HTMLInputElement), element("new-folder", HTMLInputElement)];
  if (await ask("new")) await act({ action: "new", name: name.value, folder: folder.value });
};

element("cards", HTMLElement).onpointerdown = () => (deferred ??= []);
for (const release of ["pointerup", "pointercancel", "contextmenu"]) {
  // The updates wait a little longer, so that the click that follows the release comes first.
  addEventListener(release, () =>
    setTimeout(() => {
      deferred?.forEach(update);
      deferred = null;
    }, 50),
  );
}

document.onvisibilitychange = connect;
connect();
