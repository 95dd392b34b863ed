// What Setpiece does to a page as a whole.

/** Makes links, forms and scripts open their pages in this tab. It runs among the page's own scripts. */
export function keepToOneTab() {
  /** @param {string} target */
  const opensTab = (target) => !/^(_self|_parent|_top|)$/i.test(target) && !(target in window.frames);
  const defaultTarget = () => document.querySelector("base")?.target ?? "";
  for (const type of ["click", "submit"]) {
    const retarget = (/** @type {Event} */ event) => {
      for (const element of event.composedPath()) {
        const canOpenTab = element instanceof HTMLAnchorElement || element instanceof HTMLFormElement;
        if (canOpenTab && opensTab(element.getAttribute("target") || defaultTarget())) element.setAttribute("target", "_top");
      }
    };
    addEventListener(type, retarget, true);
  }
  const open = window.open.bind(window);
  window.open = (url, target = "_blank") => {
    if (!opensTab(target || "_blank")) return open(url, target);
    // A browser also blocks a pop-up that no click has asked for.
    return url && navigator.userActivation.isActive ? open(url, "_top") : null;
  };
}

/** Resolves once the page has been drawn, and has run the tasks that were waiting. */
export function nextFrame() {
  return new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
}

/** @param {[string, string][]} items */
export function store(items) {
  for (const [name, value] of items) localStorage.setItem(name, value);
}

/**
 * What undoes each `conceal`. It is a global of the isolated world, so that it lasts from one call to the next.
 * @returns {(() => void)[]}
 */
function concealed() {
  return (/** @type {any} */ (globalThis).concealed ??= []);
}

/** @param {HTMLElement} element */
export function conceal(element) {
  const property = "-webkit-text-security";
  const before = element.style.getPropertyValue(property);
  element.style.setProperty(property, "disc", "important");
  concealed().push(() => element.style.setProperty(property, before));
}

export function stopConcealing() {
  for (const undo of concealed().splice(0)) undo();
}
