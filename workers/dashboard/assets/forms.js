// Keeps what a person has typed and not sent, for as long as the tab is open.
//
//   data-draft  on a form. Its value tells apart the drafts of one form
//   data-base   on a field, names the hidden field that says what the edit began from

const SENT = "rig-sent";

/** @param {HTMLFormElement} form */
function keyOf(form) {
  return `rig-draft ${form.getAttribute("id")} ${form.dataset.draft || location.pathname}`;
}

/**
 * @param {HTMLFormElement} form
 * @returns {Record<string, string>}
 */
function draftOf(form) {
  return JSON.parse(sessionStorage.getItem(keyOf(form)) ?? "{}");
}

/**
 * @param {HTMLFormElement} form
 * @param {string | undefined} name
 */
function field(form, name) {
  const found = form.elements.namedItem(name ?? "");
  const isField =
    found instanceof HTMLInputElement || found instanceof HTMLTextAreaElement || found instanceof HTMLSelectElement;
  return isField ? found : null;
}

// A form that was sent is forgotten only once rig has taken it, or has refused it and shows what was typed.
if (document.querySelector("#done, #typed")) sessionStorage.removeItem(sessionStorage.getItem(SENT) ?? "");
sessionStorage.removeItem(SENT);

for (const form of document.forms) {
  if (form.dataset.draft === undefined) continue;
  for (const [name, value] of Object.entries(draftOf(form))) {
    const kept = field(form, name);
    if (kept) kept.value = value;
    form.closest("details")?.setAttribute("open", "");
  }
  form.addEventListener("input", ({ target }) => {
    if (!(target instanceof HTMLElement)) return;
    const draft = draftOf(form);
    // The base is kept too, so that an old draft is merged with what others have saved and does not overwrite it.
    for (const name of [target.getAttribute("name") ?? "", target.dataset.base ?? ""]) {
      const edited = field(form, name);
      if (edited) draft[name] = String(edited.value);
    }
    sessionStorage.setItem(keyOf(form), JSON.stringify(draft));
  });
  form.addEventListener("submit", () => sessionStorage.setItem(SENT, keyOf(form)));
}
