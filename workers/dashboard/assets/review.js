// The review page's keys. Each does what the control that names it in aria-keyshortcuts does.

// A key that was still down, or pressed twice, must not approve the change that has only just come up.
const SHOWN_FOR_MS = 700;
const shownAt = performance.now();

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (target instanceof HTMLTextAreaElement) {
    if (key === "Enter" && (event.ctrlKey || event.metaKey)) target.form?.requestSubmit();
    if (key === "Escape") target.closest("details")?.querySelector("summary")?.focus();
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || !/^[a-z]$/.test(key)) return;
  if (key === "a" && performance.now() - shownAt < SHOWN_FOR_MS) return;
  const control = document.querySelector(`[aria-keyshortcuts="${key}"]`);
  if (!(control instanceof HTMLElement)) return;
  event.preventDefault();
  control.click();
  control.parentElement?.querySelector("textarea")?.focus();
});

const queue = document.querySelector("#queue ol");
const current = queue?.querySelector("[aria-current]");
if (current) queue?.scrollTo({ left: current.getBoundingClientRect().left - 48 });
