// Sends forms without leaving the page. So a refusal appears beside its field with all that was
// typed still there, and neither Reload nor Back ever sends a form again.

const KEY_NAME = "setpiece-browser-key";

/** A random key that only pages of this address can read. The server wants it with each change. */
function browserKey() {
  try {
    const key = localStorage.getItem(KEY_NAME) ?? crypto.getRandomValues(new Uint32Array(8)).join("-");
    localStorage.setItem(KEY_NAME, key);
    return key;
  } catch {
    return "this browser stores nothing";
  }
}

/**
 * A form with `data-most-bytes` sends its file, or else its pasted text, as the body.
 * @param {HTMLFormElement} form
 */
function requestOf(form) {
  const url = new URL(form.action);
  const data = new FormData(form);
  const fields = new URLSearchParams();
  for (const [name, value] of data) if (typeof value === "string") fields.append(name, value);
  if (!form.dataset.mostBytes) return { url, body: fields };

  const file = data.get("file");
  const body = file instanceof File && file.name ? file : new Blob([fields.get("text") ?? ""]);
  const most = Number(form.dataset.mostBytes);
  if (body.size === 0) throw new Error("Choose a file that is not empty, or paste its JSON.");
  if (body.size > most) throw new Error(`A recipe file may have ${most / 2 ** 20} MiB at most.`);
  fields.delete("text");
  url.search = fields.toString();
  return { url, body };
}

/**
 * @param {HTMLFormElement} form
 * @param {(Node | string)[]} words
 * @param {string} fieldName
 */
function showRefusal(form, words, fieldName = "") {
  const notice = Object.assign(document.createElement("p"), { className: "notice bad", id: "form-refusal", role: "alert" });
  notice.dataset.refusal = "";
  notice.append(...words);
  const field = form.querySelector(`[name="${fieldName}"]:not([type=hidden])`);
  if (field instanceof HTMLElement) {
    field.closest("label")?.after(notice);
    field.closest("details")?.setAttribute("open", "");
    field.setAttribute("aria-invalid", "true");
    field.setAttribute("aria-describedby", notice.id);
    field.focus();
  } else {
    form.append(notice);
  }
  notice.scrollIntoView({ block: "nearest" });
}

function clearNotices() {
  document.querySelector("[data-refusal]")?.remove();
  document.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
  document.getElementById("done")?.replaceChildren();
}

/**
 * Shows the new state of this page. What was typed into a `data-keep` field of another form stays.
 * @param {Document} fresh
 * @param {HTMLFormElement} sent
 */
function showPage(fresh, sent) {
  const kept = [...document.querySelectorAll("[data-keep]")].filter((field) => !sent.contains(field));
  const address = fresh.querySelector("[data-address]")?.getAttribute("data-address");
  document.querySelector("main")?.replaceChildren(...(fresh.querySelector("main")?.childNodes ?? []));
  for (const field of kept) document.getElementById(field.id)?.replaceWith(field);
  if (address) history.replaceState(null, "", address);
  document.getElementById("done")?.append(sent.dataset.done ?? "");
  setTimeout(() => document.getElementById("done")?.replaceChildren(), 5000);
  correctServerAddress();
  const result = document.querySelector("[data-result]");
  if (result instanceof HTMLElement) result.focus();
}

/** @param {HTMLFormElement} form */
async function send(form) {
  const { url, body } = requestOf(form);
  const headers = { "x-setpiece-browser-key": browserKey() };
  const response = await fetch(url, { method: "POST", body, headers }).catch(() => {
    throw new Error("No answer came, so this may or may not have been done. Check, and try again.");
  });
  const isOtherPage = new URL(response.url).pathname !== location.pathname;
  if (response.redirected && (isOtherPage || !response.ok || "reloads" in form.dataset)) return location.assign(response.url);

  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.ok) return showPage(fresh, form);
  const refusal = fresh.getElementById("refusal");
  if (refusal) return showRefusal(form, [...refusal.childNodes], refusal.dataset.field);
  if (response.status === 401) throw new Error("You are signed out. Sign in again in another tab, and then try again here.");
  throw new Error(`Something in front of Setpiece answered ${response.status} ${response.statusText}.`);
}

/** Behind a proxy, only the browser knows for certain where the server is. */
function correctServerAddress() {
  for (const snippet of document.querySelectorAll("[data-server]")) {
    snippet.textContent = snippet.textContent.replace(snippet.getAttribute("data-server") ?? "", location.origin);
  }
}

addEventListener("submit", async (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.method !== "post") return;
  event.preventDefault();
  const button = event.submitter ?? form;
  if (button.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  clearNotices();
  button.ariaBusy = "true";
  await send(form).catch((error) => showRefusal(form, [error.message]));
  button.ariaBusy = null;
});

// Of a file and pasted text, the one that was given last counts.
addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLElement) || !target.dataset.clears) return;
  const other = document.getElementById(target.dataset.clears);
  if (other instanceof HTMLInputElement || other instanceof HTMLTextAreaElement) other.value = "";
});

// Back brings a filter as it was left, which is not the one that its list was made with.
addEventListener("pageshow", () => {
  for (const form of document.forms) if (form.method === "get") form.reset();
});

correctServerAddress();
