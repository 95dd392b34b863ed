// Lists a page's links, forms, fields and buttons, with the CSS selectors that find each alone.
// Playwright's selectors look into open shadow roots, so these do too.

import { nameOf, roleOf } from "./names.js";

const TEST_IDS = ["data-testid", "data-test-id", "data-test", "data-cy", "data-qa"];
/** An element is of the first kind that it matches. */
const KINDS = {
  form: "form, [role=form]",
  link: "a[href], area[href], [role=link]",
  button: "button, summary, input:is([type=button], [type=image], [type=reset], [type=submit]), [role=button], [role=menuitem], [role=tab]",
  field: `input, select, textarea, [contenteditable]:not([contenteditable=false]), [role=checkbox], [role=combobox], [role=listbox],
    [role=radio], [role=searchbox], [role=slider], [role=spinbutton], [role=switch], [role=textbox]`,
};

/**
 * The document and its shadow roots, in the order in which Playwright searches them.
 * @param {Document | ShadowRoot} root
 * @returns {(Document | ShadowRoot)[]}
 */
function rootsUnder(root) {
  const inner = [...root.querySelectorAll("*")].flatMap((it) => (it.shadowRoot ? rootsUnder(it.shadowRoot) : []));
  return [root, ...inner];
}

/** @param {Element} element */
function parentOf(element) {
  const parent = element.parentNode;
  return parent instanceof ShadowRoot ? parent.host : element.parentElement;
}

class Selectors {
  roots = rootsUnder(document);
  /** @type {Map<string, Element[]>} */
  found = new Map();

  /** @param {string} selector */
  findAll(selector) {
    const elements = this.found.get(selector) ?? this.roots.flatMap((root) => [...root.querySelectorAll(selector)]);
    this.found.set(selector, elements);
    return elements;
  }

  /**
   * The first of these attributes whose value no other element has, as a selector.
   * @param {Element} element
   * @param {string[]} names
   */
  byAttribute(element, names, tag = "") {
    for (const name of names) {
      const value = element.getAttribute(name);
      if (!value || value.length > 100 || /\p{Cc}/u.test(value)) continue;
      const selector = `${tag}[${name}="${value.replace(/["\\]/g, "\\$&")}"]`;
      if (this.findAll(selector).length === 1) return selector;
    }
    return null;
  }

  /**
   * An id with a number or a mark in it is often made up anew for each load.
   * @param {Element} element
   */
  byId(element) {
    const id = element.getAttribute("id") ?? "";
    return /^[a-z][a-z_-]*$/i.test(id) && this.findAll(`#${id}`).length === 1 ? `#${id}` : null;
  }

  /**
   * The way down to the element from the nearest one that has an id.
   * @param {Element} element
   */
  byPosition(element) {
    /** @type {string[]} */
    const steps = [];
    for (let at = /** @type {Element | null} */ (element); at; at = parentOf(at)) {
      const id = this.byId(at);
      steps.unshift(id ?? stepTo(at));
      if (id) break;
    }
    const selector = steps.join(" > ");
    if (this.roots.length === 1) return selector;
    // An element's own children and those of its shadow root can have the same positions.
    const matches = this.findAll(steps[steps.length - 1]).filter((it) => isAtEndOf(it, steps));
    return matches.length === 1 ? selector : `${selector} >> nth=${matches.indexOf(element)}`;
  }
}

/** @param {Element} element */
function stepTo(element) {
  const tag = CSS.escape(element.localName);
  if (element.matches(":only-of-type")) return tag;
  // The parent's `children` cannot be used, since in a form a field of that name hides it.
  let position = 1;
  for (let before = element.previousElementSibling; before; before = before.previousElementSibling) {
    if (before.localName === element.localName) position += 1;
  }
  return `${tag}:nth-of-type(${position})`;
}

/**
 * @param {Element | null} element
 * @param {string[]} steps
 */
function isAtEndOf(element, steps) {
  for (const step of steps.toReversed()) {
    if (!element?.matches(step)) return false;
    element = parentOf(element);
  }
  return true;
}

/**
 * @param {Element} element
 * @param {string} name
 */
function addressIn(element, name) {
  try {
    return new URL(element.getAttribute(name) ?? "", document.baseURI).href;
  } catch {
    return null;
  }
}

/**
 * What is known about an element of each kind. A field's value is left out, since it may be a credential.
 * @param {Element} element
 * @param {string} kind
 */
function detailsOf(element, kind) {
  if (kind === "form") return { method: (element.getAttribute("method") ?? "get").toUpperCase(), url: addressIn(element, "action") };
  if (kind === "link") {
    // Rails and Turbo send such a link with another method.
    const method = element.getAttribute("data-method") ?? element.getAttribute("data-turbo-method");
    return { url: element.hasAttribute("href") ? addressIn(element, "href") : null, method: method?.toUpperCase() };
  }
  const field = /** @type {HTMLInputElement} */ (element);
  const options = element instanceof HTMLSelectElement ? [...element.options].map((it) => it.label) : [];
  const type = element.matches("input, button") ? field.type : element.localName;
  return { type, parameter: element.getAttribute("name"), isRequired: field.required === true, options };
}

/** Gives each element, with JSON about it. */
export function listElements() {
  const selectors = new Selectors();
  const elements = selectors.findAll(Object.values(KINDS).join(", "));
  return elements.map((element) => {
    const [kind] = Object.entries(KINDS).find(([, selector]) => element.matches(selector)) ?? [""];
    const form = kind === "form" ? null : /** @type {HTMLInputElement} */ (element).form;
    const description = {
      kind,
      role: roleOf(element),
      name: nameOf(element),
      isVisible: element.checkVisibility({ visibilityProperty: true }),
      formPosition: form && elements.includes(form) ? elements.indexOf(form) : null,
      byTestId: selectors.byAttribute(element, TEST_IDS),
      byAttribute: selectors.byId(element) ?? selectors.byAttribute(element, ["name", "href", "action"], CSS.escape(element.localName)),
      byPosition: selectors.byPosition(element),
      details: detailsOf(element, kind),
    };
    return [element, JSON.stringify(description)];
  });
}
