// Keeps a page live. Every page and form works without it.
//
//   data-live    is replaced by the same element of the page as it is now
//   data-shows   limits that to when this value changes
//   data-sticks  is never replaced: it is marked as outdated once data-shows is not its data-head
//   data-feed    gets the lines from this address added to it

const PACE_MS = 2500;
const FOCUSABLE = "a, button, summary";

/**
 * @param {string} url
 * @returns {Promise<Document>}
 */
async function load(url) {
  const reply = await fetch(url, { headers: { "rig-refresh": "1" } });
  if (!reply.ok) throw new Error(reply.statusText);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  showLocalTimes(page);
  return page;
}

/** @param {Document} page */
function showLocalTimes(page) {
  for (const time of page.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], {
      month: "short",
      day: "numeric",
      hour: "2-digit",
      minute: "2-digit",
      hourCycle: "h23",
    });
  }
}

/**
 * @param {HTMLElement} old
 * @param {HTMLElement} fresh
 */
function update(old, fresh) {
  const { shows, sticks, head } = old.dataset;
  if (sticks !== undefined) {
    if (!head || head === fresh.dataset.shows) return;
    // A press that was meant for one commit must not approve another.
    document.querySelector("[data-needs-the-head]")?.setAttribute("disabled", "");
    old.querySelector("[data-outdated]")?.toggleAttribute("hidden", false);
    return;
  }
  if (shows === undefined ? old.isEqualNode(fresh) : shows === fresh.dataset.shows) return;
  if (getSelection()?.type === "Range" && getSelection()?.containsNode(old, true)) return;
  const focused = [...old.querySelectorAll(FOCUSABLE)].find((it) => it === document.activeElement);
  old.replaceWith(fresh);
  for (const candidate of fresh.querySelectorAll(FOCUSABLE)) {
    if (candidate instanceof HTMLElement && focused?.isEqualNode(candidate)) candidate.focus({ preventScroll: true });
  }
}

/** @param {HTMLElement} feed */
async function follow(feed) {
  const more = (await load(feed.dataset.feed ?? "")).querySelector("ol");
  const box = feed.parentElement;
  if (!more || !box) return;
  const wasAtTheEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 40;
  feed.append(...more.children);
  feed.dataset.feed = more.dataset.feed;
  if (wasAtTheEnd) box.scrollTop = box.scrollHeight;
}

/** @param {HTMLElement | null} feed */
async function refresh(feed) {
  const page = await load(location.href);
  for (const old of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(old.id);
    if (old instanceof HTMLElement && fresh) update(old, fresh);
  }
  if (feed) await follow(feed);
}

// The review page stays with the item that it opened on, whichever is first in the queue later.
const address = new URL(document.getElementById("change")?.dataset.address || location.href, location.href);
address.searchParams.delete("done");
history.replaceState(null, "", address);
showLocalTimes(document);

/** @type {HTMLElement | null} */
const feed = document.querySelector("[data-feed]");
feed?.parentElement?.scrollTo(0, feed.scrollHeight);

/** @returns {Promise<void>} */
async function keepLive() {
  if (!document.hidden) {
    const isLive = await refresh(feed).then(
      () => true,
      () => false,
    );
    document.getElementById("offline")?.toggleAttribute("hidden", isLive);
  }
  setTimeout(keepLive, PACE_MS);
}

if (document.querySelector("[data-live]")) setTimeout(keepLive, PACE_MS);
