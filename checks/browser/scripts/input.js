// The parts of a user's actions that need a script. An error's message is passed on to the actor.

import { tidy } from "./names.js";

/** These fields have a picker, and take no typed text. */
const PICKED = ["color", "date", "datetime-local", "month", "range", "time", "week"];
const NOT_FOR_TEXT = ["button", "checkbox", "file", "image", "radio", "reset", "submit"];

/** @param {Element} element */
export function reveal(element) {
  if (!element.isConnected) throw new Error("it is no longer on the page");
  element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
}

/** @param {Element} element */
function prepare(element) {
  reveal(element);
  if (element.matches(":disabled, [aria-disabled=true]")) throw new Error("it is disabled");
}

/** @param {Element} element */
export async function prepareClick(element) {
  prepare(element);
  // A menu or a dialog may still be sliding into its place.
  const moving = element.ownerDocument.getAnimations().filter((it) => it.effect?.getComputedTiming().endTime !== Infinity);
  const ended = Promise.allSettled(moving.map((it) => it.finished));
  await Promise.race([ended, new Promise((resolve) => setTimeout(resolve, 1000))]);

  const box = [...element.getClientRects()].find((it) => it.width > 0 && it.height > 0);
  if (!box) throw new Error("it cannot be seen");
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  const hit = root.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
  // A checkbox is often hidden under a drawing of one, and a web component's text belongs to its host.
  const isItsDrawing = element.localName === "input" && element.parentElement?.contains(hit);
  const isItsSlot = "host" in root && element.querySelector("slot") && root.host.contains(hit);
  if (!element.contains(hit) && !isItsDrawing && !isItsSlot) throw new Error("something else covers it");
}

/** @param {Element} element */
function announceChange(element) {
  for (const type of ["input", "change"]) element.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
}

/**
 * Selects the field's text, so that typing replaces it. It gives false if it has set the value itself.
 * @param {HTMLInputElement} field
 * @param {string} text
 */
export function startFilling(field, text) {
  prepare(field);
  const isField = field.matches("input, textarea") && !NOT_FOR_TEXT.includes(field.type);
  if (!isField && !field.isContentEditable) throw new Error("it takes no text");
  if (field.readOnly) throw new Error("it is read-only");
  field.focus();
  if (!field.matches(":focus")) throw new Error("it cannot be reached");
  if (PICKED.includes(field.type)) {
    field.value = text;
    if (text && !field.value) throw new Error("it does not take that value; write a date as 2030-12-31, and a time as 23:59");
    announceChange(field);
    return false;
  }
  if (isField) field.select();
  else field.ownerDocument.getSelection()?.selectAllChildren(field);
  return true;
}

/**
 * @param {HTMLSelectElement} select
 * @param {string} label
 */
export function choose(select, label) {
  prepare(select);
  if (select.localName !== "select") throw new Error("it is no plain list of options; click it, and then click the option");
  const option = [...select.options].find((it) => tidy(it.label) === tidy(label));
  if (!option) throw new Error("it has no such option");
  if (option.matches(":disabled")) throw new Error("that option is disabled");
  select.focus();
  option.selected = true;
  announceChange(select);
}

/** @param {string} direction */
export function scrollPage(direction) {
  // Many apps scroll a panel in the middle of the page, and not the page itself.
  let panel = document.elementFromPoint(innerWidth / 2, innerHeight / 2);
  while (panel && !(panel.scrollHeight > panel.clientHeight && /auto|scroll/.test(getComputedStyle(panel).overflowY))) {
    panel = panel.parentElement;
  }
  panel ??= document.scrollingElement ?? document.documentElement;
  const screen = panel.clientHeight * 0.9;
  const top = { down: screen, up: -screen, end: panel.scrollHeight }[direction.toLowerCase()];
  if (top === undefined) throw new Error("scroll down, up or to the end");
  panel.scrollBy({ top, behavior: "instant" });
}
