// Every page works without scripts. They keep a page current, send forms in place and draw diagrams.

import { hasUnsent, pick, submit } from "./forms.js";
import { listen, refresh } from "./live.js";
import { all, app, prepare } from "./page.js";

// The second half of a double click is never a decision, whatever lies under the pointer by then.
document.addEventListener("click", (event) => {
  const button = event.target.closest("form button");
  if (button && (event.detail > 1 || button.ariaDisabled)) event.preventDefault();
});

if (app) {
  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (form.getAttribute("method") !== "post" || "plain" in form.dataset) return;
    event.preventDefault();
    submit(form, event.submitter);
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
  document.addEventListener("change", ({ target }) => target.type === "file" && pick(target));
  document.addEventListener("toggle", ({ target, newState }) => newState === "closed" && target.reset?.(), true);
  document.addEventListener("visibilitychange", listen);
  addEventListener("beforeunload", (event) => hasUnsent() && event.preventDefault());
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
  addEventListener("popstate", () => refresh().then(listen));
  // A model's words are not steps until it has finished them, so nothing announces them.
  setInterval(() => "working" in app.dataset && !document.hidden && refresh(), 1000);
  prepare();
  listen();
}
