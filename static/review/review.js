// The review page's flow: save, skip, flag, undo and retry.
import "./form.js";
import { shortcut } from "../trace/keys.js";
import { dropDraft, keepDraft, readDraft } from "./drafts.js";
import { countOff, secondsSpent, sheetShown } from "./presence.js";
import { request } from "./requests.js";

const RETRY_SECONDS = [1, 2, 4, 8, 15];
const JSON_LINES_PER_CHUNK = 200;

const $ = (selector) => document.querySelector(selector);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const desk = $("#rv-desk");
const urls = desk.dataset;

let form, answers, draftKey, asServed;
let busy = false;
let retry = null;
let lastDone = null;
let fromHistory = new URLSearchParams(location.search).get("from") === "history";

const say = (text) => ($("#rv-status").textContent = text);
const isRevisit = () => form && (!form.elements.assignment || "skipped" in form.dataset);
const itemId = () => form.querySelector("[name=item]").value;
// The address names the item while there is something to come back to, so that a reload does.
const setAddress = (query) => query === location.search || history.replaceState(null, "", query ? urls.url + query : location.pathname);

function begin() {
  form = $("#rv-form");
  answers = $("answer-form");
  sheetShown();
  if (!form) return setAddress("");
  draftKey = `${urls.member}.${itemId()}.${form.dataset.label}`;
  asServed = JSON.stringify(answers.values);
  const draft = readDraft(draftKey);
  if (draft) {
    answers.values = draft;
    say("Your draft is back. It is not saved yet.");
  }
  if (!fromHistory) setAddress(draft || isRevisit() ? `?item=${itemId()}` : "");
  for (const fold of desk.querySelectorAll("[data-remember]")) {
    const key = `assay.open.${fold.dataset.remember}`;
    fold.open = JSON.parse(localStorage.getItem(key)) ?? fold.open;
    fold.ontoggle = () => localStorage.setItem(key, fold.open);
  }
  for (const control of desk.querySelectorAll("[data-command]")) {
    const key = control.dataset.command;
    const hint = control.querySelector("kbd") ?? control.parentElement.querySelector("kbd");
    if (hint && answers.controlFor(key)) hint.textContent = `⇧${key.toUpperCase()}`;
  }
  $(".rv-item").focus({ preventScroll: true });
}

function show(html) {
  fromHistory = false;
  desk.innerHTML = html;
  begin();
}

function changed() {
  const values = answers.values;
  if (JSON.stringify(values) === asServed) return dropDraft(draftKey);
  keepDraft(draftKey, values);
  if (!fromHistory) setAddress(`?item=${itemId()}`);
}

function showProblem(text, ...offers) {
  const problem = $("#rv-problem");
  problem.replaceChildren(make("p", { textContent: text }), ...offers);
  problem.hidden = false;
}

const offer = (textContent, onclick) => make("button", { type: "button", className: "as-button as-small", textContent, onclick });

// One request at a time. Keys pressed meanwhile are dropped, since they would answer an item not yet seen.
async function exchange(url, body) {
  clearTimeout(retry?.timer);
  retry = null;
  busy = true;
  desk.ariaBusy = true;
  try {
    return await request(url, body);
  } finally {
    busy = false;
    desk.ariaBusy = false;
  }
}

async function send(skip, attempt = 0) {
  if (busy) return;
  const body = new URLSearchParams(new FormData(form));
  body.set("seconds", secondsSpent().toFixed(2));
  if (skip !== undefined) body.set("skip", skip);
  const chosen = answers.isOneKey && answers.querySelector(":checked")?.value;
  const [item, key, isNew] = [itemId(), draftKey, body.has("assignment")];
  let html;
  try {
    html = await exchange(urls.url, body);
  } catch (failure) {
    return failed(failure, () => send(skip, attempt + 1), attempt);
  }
  if (skip === undefined) dropDraft(key);
  if (fromHistory) return location.assign(urls.history);
  if (isNew) countOff({ labelled: skip === undefined });
  lastDone = item;
  show(html);
  if (!$("#rv-status").textContent) say(skip === undefined ? `Saved${chosen ? ` “${chosen}”` : ""}` : "Skipped");
}

function failed(failure, again, attempt) {
  if (failure.passing) {
    const seconds = RETRY_SECONDS[Math.min(attempt, RETRY_SECONDS.length - 1)];
    retry = { again, timer: setTimeout(again, seconds * 1000) };
    showProblem(`Not saved yet. ${failure.message} Your answer is kept, and saving will be tried again.`, offer("Try now", again));
  } else if (failure.status === 401) {
    const link = make("a", { href: urls.url, target: "_blank", textContent: "Log in again in a new tab" });
    showProblem("Not saved: your login has ended. Your answer is kept; save it once you are back.", link);
  } else if (failure.status === 409 || failure.status === 404) {
    showProblem(`Not saved. ${failure.message}`, offer("Go to the next item (q)", actions.resume));
    $("#rv-problem button").dataset.command = "q";
  } else {
    const isNew = failure.scheme && !answers.pointOut(failure.scheme);
    const reload = offer("Show the new questions", () => open(`?item=${itemId()}`));
    showProblem(`Not saved. ${failure.message}`, ...(isNew ? [reload] : []));
  }
  say("");
}

async function open(query) {
  if (busy) return;
  // Going elsewhere would abandon a save that is still being tried.
  if (retry) return retry.again();
  try {
    show(await exchange(urls.url + query));
  } catch (failure) {
    say(failure.message);
  }
}

const actions = {
  resume: () => open(""),

  back: () => open(isRevisit() ? `?before=${itemId()}` : lastDone ? `?item=${lastDone}` : "?before="),

  accept() {
    if (busy) return;
    for (const verdict of form.querySelectorAll("[data-values]")) answers.values = JSON.parse(verdict.dataset.values);
    changed();
    if (answers.isOneKey) send();
  },

  async raw() {
    const json = $("#rv-json");
    json.textContent = "Loading…";
    $("#rv-raw").showModal();
    const lines = (await request(`${urls.raw}?item=${itemId()}`).catch(({ message }) => message)).split(/(?<=\n)/);
    json.replaceChildren();
    for (let start = 0; start < lines.length; start += JSON_LINES_PER_CHUNK) {
      json.append(make("span", { className: "tv-chunk", textContent: lines.slice(start, start + JSON_LINES_PER_CHUNK).join("") }));
    }
  },
};

async function flag(reason) {
  const badge = $("#rv-flagged");
  try {
    await request(urls.flags, { item: $("#rv-id").textContent, reason });
    badge.hidden = false;
    say("Flagged for a manager");
    return true;
  } catch (failure) {
    assay.toast(`Not flagged. ${failure.message}`);
  }
}

function askReason(dialog, act) {
  dialog.querySelector("form").onsubmit = async ({ target, submitter }) => {
    if (await act(submitter?.value || target.elements.reason.value)) target.reset();
  };
}

askReason($("#rv-skip"), (reason) => send(reason).then(() => true));
askReason($("#rv-flag"), flag);

desk.addEventListener("click", ({ target, detail: byPointer }) => {
  // Otherwise Enter would press the same button again instead of saving.
  if (byPointer && target.closest("button, summary")) $(".rv-item")?.focus({ preventScroll: true });
  actions[target.closest("[data-act]")?.dataset.act]?.();
});
desk.addEventListener("input", changed);
desk.addEventListener("af:chosen", () => answers.isOneKey && send());
desk.addEventListener("submit", (event) => {
  event.preventDefault();
  send();
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !form || event.isComposing || $("dialog[open]")) return;
  const plain = shortcut(event) && !event.target.closest("a, button, summary");
  if (!plain && !event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  if (!event.repeat) send();
});
addEventListener("online", () => retry?.again());
addEventListener("beforeunload", (event) => retry && event.preventDefault());

begin();
