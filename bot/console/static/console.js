// Every page works without this file. It keeps a page current, sends forms in place and draws diagrams.

const app = document.getElementById("app");
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const parse = (html) => new DOMParser().parseFromString(html, "text/html");

function toast(text, bad = false) {
  const box = document.getElementById("toast");
  box.textContent = text;
  box.className = bad ? "bad" : "";
  clearTimeout(toast.timer);
  toast.timer = setTimeout(() => (box.textContent = ""), bad ? 9000 : 3500);
}

function localize(root) {
  const now = new Date();
  for (const time of all("time", root)) {
    const when = new Date(time.dateTime);
    const day = when.toDateString() === now.toDateString() ? {} : { month: "short", day: "numeric" };
    const year = when.getFullYear() === now.getFullYear() ? {} : { year: "numeric" };
    time.textContent = when.toLocaleString([], { ...year, ...day, hour: "numeric", minute: "2-digit" });
    time.title = when.toLocaleString();
  }
}

// Make `old` read like `fresh`, keeping what the reader has typed, opened, selected or scrolled.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  if (old.matches("[data-own]") || (old.source && old.source === fresh.textContent)) return;
  old.source = null;
  for (const { name } of [...old.attributes]) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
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

// A thread that is scrolled to its end stays there as it grows.
function following(change) {
  const atEnd = all("[data-follow]").filter((box) => box.scrollHeight - box.scrollTop - box.clientHeight < 80);
  change();
  for (const box of atEnd) box.scrollTop = box.scrollHeight;
}

function show(page) {
  if (!page.getElementById("app")) return location.reload();
  localize(page);
  document.title = page.title;
  following(() => morph(app, page.getElementById("app")));
  drawDiagrams();
}

const drawings = new Map();

async function drawing(source) {
  const body = new URLSearchParams({ csrf: app.dataset.csrf, source });
  const response = await fetch("/diagram", { method: "POST", body });
  if (!response.ok) return null;
  const svg = await response.text();
  const [width, height] = svg.match(/viewBox="\S+ \S+ (\S+) (\S+)"/)?.slice(1) ?? [600, 400];
  return { src: `data:image/svg+xml,${encodeURIComponent(svg)}`, width: Math.ceil(width), height: Math.ceil(height) };
}

function drawDiagrams() {
  for (const figure of all("figure.diagram")) {
    if (figure.source || figure.closest(".progress")) continue;
    const source = (figure.source = figure.textContent);
    if (!drawings.has(source)) drawings.set(source, drawing(source).catch(() => null));
    drawings.get(source).then((picture) => {
      if (!picture || figure.source !== source) return;
      const image = Object.assign(new Image(), picture, { alt: `Diagram: ${source}` });
      following(() => figure.replaceChildren(image));
    });
  }
}

let loading = false, stale = false, due = null, stream = null, sent = 0;

async function refresh() {
  if (loading) return void (stale = true);
  loading = true;
  const before = sent;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(20000) });
    const page = parse(await response.text());
    if (response.status < 500 && before === sent) show(page);
    stale ||= before !== sent;
  } catch {
    // The stream tells us when the bot is back.
  }
  loading = false;
  if (stale) {
    stale = false;
    refresh();
  }
}

// A browser opens only six connections to a host, so a hidden page gives its stream up.
function listen() {
  stream?.close();
  if (document.hidden || app.dataset.live === undefined) return;
  const mine = (stream = new EventSource(`/live?${app.dataset.live}`));
  mine.onmessage = ({ data }) => {
    if (data === "here") refresh();
    else due ??= setTimeout(() => ((due = null), refresh()), app.dataset.lag);
  };
  mine.onerror = () => {
    if (mine.readyState === EventSource.CLOSED) setTimeout(() => refresh().then(listen), 3000);
  };
}

async function send(form, submitter) {
  const body = new FormData(form, submitter);
  // If the answer is lost, sending the same message again says it once.
  body.set("nonce", (form.attempt ||= crypto.getRandomValues(new Uint32Array(4)).join("-")));
  const response = await fetch(form.action, { method: "POST", body });
  const page = parse(await response.text());
  if (!response.ok) {
    return toast(page.getElementById("refusal")?.textContent ?? "That did not work. Try again.", true);
  }
  sent += 1;
  form.attempt = "";
  if (form.elements.text?.value === body.get("text") || !form.elements.text) form.reset();
  if (form.elements.files) form.elements.files.value = form.querySelector("output").value = "";
  if (form.popover) form.hidePopover();
  if (response.redirected && response.url !== location.href.split("#")[0]) return location.assign(response.url);
  if (form.dataset.done) toast(form.dataset.done);
  show(page);
  if (form.matches(".composer")) form.parentNode?.querySelector("[data-follow]")?.scrollTo(0, 1e9);
}

if (app) {
  document.addEventListener("submit", async (event) => {
    const form = event.target;
    if (form.method !== "post" || "plain" in form.dataset) return;
    event.preventDefault();
    if (form.sending || (form.dataset.sure && !confirm(form.dataset.sure))) return;
    form.sending = true;
    await send(form, event.submitter).catch(() => toast("The bot cannot be reached. Try again.", true));
    form.sending = false;
  });
  document.addEventListener("keydown", (event) => {
    const { target, key } = event;
    const hasKeyboard = matchMedia("(pointer: fine)").matches;
    if (key === "Enter" && target.matches(".composer textarea") && hasKeyboard) {
      if (event.shiftKey || event.isComposing) return;
      event.preventDefault();
      target.form.requestSubmit();
    } else if (key === "/" && !target.matches("input, textarea, select")) {
      event.preventDefault();
      all("[type=search], .composer textarea").at(-1)?.focus();
    }
  });
  document.addEventListener("input", ({ target }) => {
    if (target.form) target.form.attempt = "";
    if (target.files) target.form.querySelector("output").value = [...target.files].map((file) => file.name).join(", ");
  });
  document.addEventListener("visibilitychange", listen);
  // A model's words are not steps until it has finished them, so nothing announces them.
  setInterval(() => "working" in app.dataset && !document.hidden && refresh(), 1000);
  localize(document);
  for (const box of all("[data-follow]")) box.scrollTop = box.scrollHeight;
  drawDiagrams();
  listen();
}
