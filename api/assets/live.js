// Keeps the part of a page that is marked `data-live` current, and says when it is not.
// A region that also has a `data-version` holds still, and only offers to show what has changed.

const REFRESH_MS = 2000;
const TIMEOUT_MS = 10000;

/** What the server last sent for each region. @type {WeakMap<Element, string>} */
const lastShown = new WeakMap();
let isPointerDown = false;

/**
 * Whether replacing the region would take a selection or the keyboard's place away.
 * @param {Element} region
 */
function isInUse(region) {
  const selection = getSelection();
  const hasSelection = selection !== null && !selection.isCollapsed && region.contains(selection.anchorNode);
  return hasSelection || region.querySelector(":focus-visible, [data-refusal]") !== null;
}

/**
 * @param {Element} region
 * @param {Element} fresh
 */
function replace(region, fresh) {
  const opened = [...region.querySelectorAll("details[open]")];
  const scrollers = () => [...region.querySelectorAll(".scroll, details[open] pre")];
  const positions = scrollers().map(({ scrollLeft, scrollTop }) => ({ left: scrollLeft, top: scrollTop }));
  lastShown.set(region, fresh.innerHTML);
  region.replaceChildren(...fresh.childNodes);
  for (const details of opened) document.getElementById(details.id)?.replaceWith(details);
  scrollers().forEach((scroller, at) => scroller.scrollTo(positions[at]));
}

/**
 * Returns the id of the notice that explains why the region is not current, if it is not.
 * @param {HTMLElement} region
 */
async function refresh(region) {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(() => null);
  const html = response?.ok ? await response.text().catch(() => "") : "";
  // A form may be on its way, or may have replaced the page meanwhile.
  if (!region.isConnected || document.querySelector("[aria-busy]")) return;
  if (response?.status === 401 || response?.status === 404) return location.reload();
  const fresh = new DOMParser().parseFromString(html, "text/html").getElementById(region.id);
  if (!fresh) return "stale";
  if (region.dataset.version) return region.dataset.version === fresh.dataset.version ? undefined : "changed";
  if (isInUse(region)) return "paused";
  if (isPointerDown || fresh.innerHTML === lastShown.get(region)) return;
  replace(region, fresh);
  region.dataset.version = fresh.dataset.version ?? "";
}

async function keepCurrent() {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    const region = document.querySelector("[data-live]");
    if (document.hidden || !(region instanceof HTMLElement)) continue;
    const wanted = await refresh(region);
    for (const notice of document.querySelectorAll("#freshness > *")) notice.toggleAttribute("hidden", notice.id !== wanted);
  }
}

addEventListener("pointerdown", (event) => (isPointerDown = event.button === 0));
for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (isPointerDown = false));
keepCurrent();
