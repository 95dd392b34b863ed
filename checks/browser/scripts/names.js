// An element's role and name by the plain rules of HTML. The crawl trusts them only where the browser agrees.

/** @type {Record<string, string>} */
const ROLE_BY_TAG = { a: "link", area: "link", button: "button", form: "form", select: "combobox", textarea: "textbox" };
/** @type {Record<string, string>} */
const ROLE_BY_TYPE = {
  button: "button",
  checkbox: "checkbox",
  file: "button",
  hidden: "",
  image: "button",
  number: "spinbutton",
  radio: "radio",
  range: "slider",
  reset: "button",
  search: "searchbox",
  submit: "button",
};

/** @param {string | null | undefined} text */
export function tidy(text) {
  return (text ?? "").replace(/\s+/g, " ").trim();
}

/** @param {Element} element */
export function roleOf(element) {
  const [given] = tidy(element.getAttribute("role")).split(" ");
  if (given) return given;
  if (element instanceof HTMLInputElement) return element.list ? "combobox" : (ROLE_BY_TYPE[element.type] ?? "textbox");
  if (element instanceof HTMLSelectElement && (element.multiple || element.size > 1)) return "listbox";
  return ROLE_BY_TAG[element.localName] ?? "";
}

/**
 * The text in a node, without the parts that are hidden and without the content of fields.
 * @param {Node | null} node
 * @returns {string}
 */
function textIn(node) {
  let text = "";
  for (const child of node?.childNodes ?? []) {
    if (child instanceof Text) text += child.data;
    if (!(child instanceof Element) || child.matches("[aria-hidden=true], select, textarea")) continue;
    const { display } = getComputedStyle(child);
    if (display === "none") continue;
    const inner = child.getAttribute("aria-label") ?? child.getAttribute("alt") ?? textIn(child);
    text += display === "inline" && child.localName !== "br" ? inner : ` ${inner} `;
  }
  return text;
}

/** @param {Element} element */
export function nameOf(element) {
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  const labelIds = tidy(element.getAttribute("aria-labelledby")).split(" ");
  const candidates = [labelIds.map((id) => textIn(root.getElementById(id))).join(" "), element.getAttribute("aria-label")];
  // A form's properties can be hidden by fields of the same names, so none of them is read.
  if (element instanceof HTMLFormElement) return candidates.map(tidy).find(Boolean) ?? "";

  const { labels, type } = /** @type {HTMLInputElement} */ (element);
  candidates.push([...(labels ?? [])].map(textIn).join(" "));
  if (element.localName === "input" && ["button", "reset", "submit"].includes(type)) candidates.push(element.getAttribute("value"));
  if (!element.matches("select, textarea, [contenteditable], [role=textbox], [role=combobox]")) candidates.push(textIn(element));
  candidates.push(...["alt", "title", "placeholder"].map((name) => element.getAttribute(name)));
  return candidates.map(tidy).find(Boolean) ?? "";
}
