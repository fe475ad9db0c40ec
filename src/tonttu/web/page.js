// Keeps the page fresh, and sends forms without losing one's place. All else works without it.
"use strict";

const EVERY_MS = 2000;
const PATIENCE_MS = 10000;
let changes = 0; // A refresh that began before the latest change is out of date.
let sending = false;
let fading;

const parse = (text) => new DOMParser().parseFromString(text, "text/html");
const byId = (id) => document.getElementById(id);

function withoutSaid(address) {
  const url = new URL(address);
  url.searchParams.delete("said");
  url.hash = "";
  return url.href;
}

// Makes `old` like `fresh` in place, so that focus, selection and open details stay.
function patch(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const children = [...fresh.childNodes];
  const ids = new Set(children.map((child) => child.id));
  for (const child of [...old.children]) if (child.id && !ids.has(child.id)) child.remove();
  let next = old.firstChild;
  for (const child of children) {
    // Space and new rows go in before a row that is kept.
    const kept = next?.id && next.id !== child.id;
    if (!next || kept || (child.id && child.id !== next.id)) {
      if (child.id) [...old.children].find((other) => other.id === child.id)?.remove();
      old.insertBefore(child, next);
    } else {
      const after = next.nextSibling;
      patch(next, child);
      next = after;
    }
  }
  while (old.childNodes.length > children.length) old.lastChild.remove();
}

function say(text, failed) {
  clearTimeout(fading);
  byId("said").textContent = text;
  byId("said").classList.toggle("failed", failed);
  if (!failed) fading = setTimeout(() => (byId("said").textContent = ""), 8000);
}

async function refresh() {
  const before = changes;
  try {
    const headers = document.querySelector("main [data-live]") ? {} : { "Tonttu-Only": "frame" };
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const response = await fetch(location.href, { headers, signal });
    if (response.status === 400 || response.status === 401) return location.reload();
    if (!response.ok) throw new Error(response.statusText);
    const fresh = parse(await response.text());
    if (before !== changes || sending) return;
    const key = fresh.querySelector("[name=key]").value; // A restart changes it.
    for (const part of document.querySelectorAll("[data-live]")) {
      const replacement = fresh.getElementById(part.id);
      if (replacement) patch(part, replacement);
    }
    for (const field of document.querySelectorAll("[name=key]")) field.value = key;
    byId("lost").hidden = true;
  } catch {
    byId("lost").hidden = false;
  }
}

async function send(form, button) {
  const body = new URLSearchParams(new FormData(form, button));
  const response = await fetch(form.getAttribute("action"), { method: "POST", body });
  const fresh = parse(await response.text());
  const text = fresh.querySelector("#said, #failure")?.textContent;
  if (!response.ok) return say(text || `That failed: ${response.status}.`, true);
  if (withoutSaid(response.url) !== withoutSaid(location.href)) return location.assign(response.url);
  // What is half typed in another form stays; this one now shows what was kept.
  for (const part of ["top", "main"]) patch(byId(part), fresh.getElementById(part));
  form.reset();
  say(text, false);
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post" || "plain" in form.dataset) return;
  event.preventDefault();
  if (sending || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  sending = true;
  changes += 1;
  form.setAttribute("aria-busy", "true");
  try {
    await send(form, event.submitter);
  } catch {
    say("Tonttu did not answer, so this may not have been done.", true);
  } finally {
    sending = false;
    form.removeAttribute("aria-busy");
  }
});

document.addEventListener("keydown", (event) => event.key === "Escape" && say("", false));
document.addEventListener("visibilitychange", () => document.hidden || refresh());
byId("said").addEventListener("click", () => say("", false));
history.replaceState(null, "", withoutSaid(location.href) + location.hash);
say(byId("said").textContent, false);

(async () => {
  for (;;) {
    await new Promise((wake) => setTimeout(wake, EVERY_MS));
    if (!document.hidden) await refresh();
  }
})();
