// Sends forms in place. Each carries a nonce, by which the bot knows one that it has already acted on.

import { listen, refresh, showAnswer } from "./live.js";
import { all, change, make, request, toast } from "./page.js";

const newNonce = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
const isHere = (response) => !response.redirected || response.url === location.href.split("#")[0];
const outgoing = [];
let leaving = false;

export const hasUnsent = () => outgoing.length > 0;

// Gives nothing if it is not known whether the form took effect.
async function post(address, body) {
  const [response, page] = await request(address, { method: "POST", body }).catch(() => []);
  const refusal = page?.getElementById("refusal")?.textContent;
  if (!response || (response.status >= 500 && !refusal)) return null;
  return { response, page, refusal: response.ok || response.redirected ? "" : refusal ?? "That did not work." };
}

export async function submit(form, submitter) {
  if (form.matches(".composer")) return say(form);
  if (leaving || form.sending || (form.dataset.sure && !confirm(form.dataset.sure))) return;
  const body = new FormData(form, submitter), done = submitter?.dataset.done ?? form.dataset.done;
  body.set("nonce", (form.attempt ||= newNonce()));
  form.sending = true;
  const answer = await post(form.getAttribute("action"), body);
  form.sending = false;
  if (!answer) return toast("The bot did not answer. Try again: it will not be done twice.", true);
  form.attempt = "";
  if (answer.refusal) {
    toast(answer.refusal, true);
    return refresh();
  }
  if ((leaving = !isHere(answer.response) || !answer.page.getElementById("app"))) {
    return location.assign(answer.response.url);
  }
  if (form.popover) form.hidePopover();
  if (done) toast(done);
  showAnswer(answer.page);
  form.reset();
}

// A message leaves its box at once, so that what is typed next is a new one. Messages go out in order.
async function say(form) {
  const box = form.querySelector("textarea"), body = new FormData(form), files = form.picked ?? [];
  if (outgoing.length && !box.value.trim() && !files.length) return;
  body.set("nonce", newNonce());
  body.delete("files");
  for (const file of files) body.append("files", file);
  const line = make("p", { textContent: `Sending: ${box.value || files.map((file) => file.name).join(", ")}` });
  outgoing.push({ form, box, body, files, line, address: form.getAttribute("action") });
  box.value = "";
  setFiles(form, []);
  change(() => form.querySelector(".sending").append(line));
  if (outgoing.length > 1) return;
  while (outgoing.length) await deliver(outgoing[0]);
}

async function deliver({ form, box, body, files, line, address }) {
  const answer = await post(address, body);
  if (!answer) {
    toast("The bot cannot be reached. Your message goes out once it is back.", true);
    return new Promise((resolve) => setTimeout(resolve, 2000));
  }
  outgoing.shift();
  change(() => line.remove());
  if (answer.refusal || !answer.page.getElementById("app")) {
    box.value = [body.get("text"), box.value].filter(Boolean).join("\n");
    setFiles(form, [...files, ...(form.picked ?? [])]);
    return toast(answer.refusal || "You are signed out.", true);
  }
  const moves = !isHere(answer.response);
  // The new thread opens only if that takes the box away from nobody.
  if (moves && (outgoing.length || box.value || form.picked?.length)) return refresh();
  if (moves) history.pushState(null, "", answer.response.url);
  showAnswer(answer.page);
  form.parentNode?.querySelector("[data-follow]")?.scrollTo(0, 1e9);
  if (moves) {
    all(".composer textarea").at(-1)?.focus();
    listen();
  }
}

export function pick(picker) {
  setFiles(picker.form, [...(picker.form.picked ?? []), ...picker.files]);
  picker.value = "";
}

function setFiles(form, files) {
  form.picked = files;
  const chips = files.map((file) => {
    const onclick = () => {
      setFiles(form, files.filter((other) => other !== file));
      form.querySelector("textarea").focus();
    };
    return make("button", { type: "button", className: "small", textContent: file.name, ariaLabel: `Remove ${file.name}`, onclick });
  });
  change(() => form.querySelector(".picked").replaceChildren(...chips));
}
