// Brings the page on the screen up to date with one from the server, without disturbing its reader.

export const app = document.getElementById("app");
export const all = (selector, root = document) => [...root.querySelectorAll(selector)];
export const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

const KEPT_ATTRIBUTES = ["open", "style", "aria-disabled", "data-wide"];
const BUTTONS = "form[method=post]:not(.composer, [popover]) button:not([value=stop])";
const TIME_TO_NOTICE = 700;
const SMALLEST_SCALE = 0.8;

export function toast(text, bad = false) {
  const box = document.getElementById("toast");
  box.textContent = text;
  box.className = bad ? "bad" : "";
  clearTimeout(toast.timer);
  toast.timer = setTimeout(() => (box.textContent = ""), bad ? 9000 : 5000);
}

// Fetches a page. It names the waiting cards on the screen, so that settled ones keep their places.
export async function request(address, options) {
  const headers = { "Shown-Cards": all("[data-card]").slice(-200).map((card) => card.dataset.card).join(" ") };
  const response = await fetch(address, { headers, ...options });
  return [response, new DOMParser().parseFromString(await response.text(), "text/html")];
}

export function show(page) {
  localize(page);
  document.title = page.title;
  change(() => morph(app, page.getElementById("app")));
  drawDiagrams();
}

// Prepares the page that the browser itself has loaded.
export function prepare() {
  localize(document);
  markWide();
  for (const box of all("[data-follow]")) box.scrollTop = box.scrollHeight;
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const secure = location.protocol === "https:" ? "; secure" : "";
  document.cookie = `threadwork-zone=${encodeURIComponent(zone)}; path=/; samesite=strict${secure}`;
  for (const field of all("[data-own-zone]")) field.defaultValue ||= zone;
  all(".card button").forEach(holdBack);
  drawDiagrams();
  addEventListener("resize", markWide);
  document.addEventListener("toggle", markWide, true);
}

// Every change to the page passes through here. A thread that is scrolled to its end stays there,
// and a button that appears, moves or comes to mean something else takes no click for a moment.
export function change(apply) {
  const atEnd = all("[data-follow]").filter((box) => box.scrollHeight - box.scrollTop - box.clientHeight < 80);
  const before = new Map(all(BUTTONS).map((button) => [button, asSeen(button)]));
  for (const [card, height] of all("[data-card]").map((card) => [card, card.offsetHeight])) {
    card.style.minHeight = card.querySelector("[open]") ? "" : `${height}px`;
  }
  apply();
  markWide();
  for (const box of atEnd) box.scrollTop = box.scrollHeight;
  all(BUTTONS).filter((button) => before.get(button) !== asSeen(button)).forEach(holdBack);
}

function asSeen(button) {
  const { x, y } = button.getBoundingClientRect();
  const card = button.form.querySelector("[name=card]")?.value;
  return [Math.round(x), Math.round(y), button.form.getAttribute("action"), card, button.value].join();
}

function holdBack(button) {
  button.ariaDisabled = "true";
  clearTimeout(button.timer);
  button.timer = setTimeout(() => (button.ariaDisabled = null), TIME_TO_NOTICE);
}

function markWide() {
  const boxes = all(".wide").map((box) => [box, box.scrollWidth > box.clientWidth + 1]);
  for (const [box, overflows] of boxes) box.toggleAttribute("data-wide", overflows);
}

function localize(root) {
  const now = new Date();
  for (const time of all("time", root)) {
    const when = new Date(time.dateTime);
    const day = when.toDateString() === now.toDateString() ? {} : { month: "short", day: "numeric" };
    const year = when.getFullYear() === now.getFullYear() ? {} : { year: "numeric" };
    const zone = time.closest("[data-zoned]") ? { timeZoneName: "short" } : {};
    time.textContent = when.toLocaleString([], { ...year, ...day, ...zone, hour: "numeric", minute: "2-digit" });
    time.title = when.toLocaleString([], { timeZoneName: "short" });
  }
}

// Makes `old` read like `fresh`, keeping what the reader has typed, opened, selected or scrolled.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  if (old.matches("[data-own]") || (old.source && old.source === fresh.textContent)) return;
  old.source = null;
  for (const { name } of [...old.attributes]) {
    if (!KEPT_ATTRIBUTES.includes(name) && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const idOf = (node) => node.getAttribute?.("id") ?? "";
  const wanted = new Set([...fresh.children].map(idOf));
  for (const child of [...old.children]) if (idOf(child) && !wanted.has(idOf(child))) child.remove();
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const id = idOf(child);
    const twin = id ? [...old.children].find((each) => idOf(each) === id) : next;
    if (twin && twin.nodeName === child.nodeName && idOf(twin) === id) {
      while (next !== twin) next = drop(next);
      next = twin.nextSibling;
      morph(twin, child);
    } else {
      old.insertBefore(child, next);
    }
  }
  while (next) next = drop(next);
}

function drop(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

const drawings = new Map();

async function drawing(source) {
  const body = new URLSearchParams({ csrf: app.dataset.csrf, source });
  const response = await fetch("/diagram", { method: "POST", body });
  if (!response.ok) return null;
  const svg = await response.text();
  const [width, height] = svg.match(/viewBox="\S+ \S+ (\S+) (\S+)"/)?.slice(1) ?? [600, 400];
  const src = `data:image/svg+xml,${encodeURIComponent(svg)}`;
  return { src, width: Math.ceil(width), height: Math.ceil(height), alt: `Diagram: ${source}` };
}

// A diagram shrinks only as far as it can be read. Past that, it scrolls.
function drawDiagrams() {
  for (const figure of all("figure.diagram")) {
    if (figure.source || figure.closest(".progress")) continue;
    const source = (figure.source = figure.textContent);
    if (!drawings.has(source)) drawings.set(source, drawing(source).catch(() => null));
    drawings.get(source).then((picture) => {
      if (!picture || figure.source !== source) return;
      const [image, frame] = [make("img", picture), make("div", { className: "wide", tabIndex: 0 })];
      image.style.minWidth = `${picture.width * SMALLEST_SCALE}px`;
      frame.append(image);
      const button = make("button", { className: "quiet small", textContent: "Enlarge", onclick: () => enlarge(picture) });
      change(() => figure.replaceChildren(frame, button));
    });
  }
}

function enlarge(picture) {
  const dialog = document.getElementById("enlarged");
  dialog.querySelector(".wide").replaceChildren(make("img", picture));
  dialog.showModal();
  markWide();
}
