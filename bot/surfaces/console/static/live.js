// Keeps the page current, and says so when it cannot.

import { all, app, change, request, show } from "./page.js";

const LONGEST_SILENCE = 45000;
const warning = document.getElementById("warning");
let loading = false, stale = false, due = null, stream = null, watchdog = null, version = 0;

// Shows the answer to a form, which is newer than any refresh that is still on its way.
export function showAnswer(page) {
  version += 1;
  warn("");
  show(page);
}

function warn(text) {
  if (warning.textContent !== text) change(() => (warning.textContent = text));
}

function outOfDate(why) {
  warn(why);
  for (const pill of all(".pill.working")) Object.assign(pill, { className: "pill", textContent: "Unknown" });
}

export async function refresh() {
  if (loading) return void (stale = true);
  loading = true;
  const before = version;
  const [response, page] = await request(location.href, { signal: AbortSignal.timeout(20000) }).catch(() => []);
  loading = false;
  if (!response || response.status >= 500) {
    outOfDate("The bot cannot be reached, so this page may be out of date.");
  } else if (!page.getElementById("app")) {
    if (all("textarea").every((box) => box.value === box.defaultValue)) return location.reload();
    outOfDate("You are signed out. Copy what you have typed, then reload the page.");
  } else if (before !== version) {
    stale = true;
  } else {
    warn("");
    if ("live" in app.dataset) show(page);
  }
  if (stale) {
    stale = false;
    refresh();
  }
}

// A browser opens only six connections to a host, so a hidden page gives its stream up.
export function listen() {
  stream?.close();
  clearTimeout(watchdog);
  if (document.hidden) return;
  const checkIn = (wait) => {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => refresh().then(listen), wait);
  };
  checkIn(LONGEST_SILENCE);
  stream = new EventSource(`/live?${app.dataset.live ?? ""}`);
  stream.onmessage = ({ data }) => {
    checkIn(LONGEST_SILENCE);
    if (warning.textContent) return refresh();
    if (!("live" in app.dataset)) return;
    if (data === "here") refresh();
    if (data === "elsewhere") due ??= setTimeout(() => ((due = null), refresh()), app.dataset.lag);
  };
  stream.onerror = () => {
    stream.close();
    checkIn(1000);
  };
}
