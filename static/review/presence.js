// What goes on between answers: timing, keeping the lease, progress, and watching for new work.
import { request } from "./requests.js";

const RENEW_MS = 60_000;
const WATCH_MS = 3_000;

const desk = document.querySelector("#rv-desk");
const urls = desk.dataset;
const meter = document.querySelector("#rv-progress");
const title = document.title;
const progress = { labelled: Number(meter.dataset.labelled), left: Number(meter.dataset.left), more: !!meter.dataset.more };

let spent = 0;
let since = 0;
let renewedAt = 0;
let watcher;

export const secondsSpent = () => (spent + (document.hidden ? 0 : performance.now() - since)) / 1000;

export function showProgress(changes) {
  const { labelled, left, more } = Object.assign(progress, changes);
  meter.firstElementChild.textContent = `${labelled.toLocaleString("en")} labelled · ${left.toLocaleString("en")}${more ? "+" : ""} left`;
  Object.assign(meter.lastElementChild, { max: labelled + left || 1, value: labelled });
}

// Counted here, so that saving never waits for a count. The server's figures replace these every minute.
export function countOff({ labelled }) {
  showProgress({ labelled: progress.labelled + Number(labelled), left: Math.max(progress.left - !progress.more, 1) });
}

async function refreshProgress() {
  showProgress(JSON.parse(await request(urls.progress)));
}

export function sheetShown() {
  [spent, since] = [0, performance.now()];
  document.title = title;
  clearTimeout(watcher);
  const idle = document.querySelector("#rv-idle");
  if (!idle) return progress.left || refreshProgress().catch(() => {});
  showProgress({ labelled: Number(idle.dataset.labelled), left: 0, more: false });
  watcher = setTimeout(watch, WATCH_MS, idle);
}

// Only tells: an item is not claimed for someone who may have walked away.
async function watch(idle) {
  const reply = await request(urls.progress).then(JSON.parse, () => ({}));
  if (!idle.isConnected) return;
  if (!reply.has_work) return (watcher = setTimeout(watch, WATCH_MS, idle));
  showProgress(reply);
  idle.querySelector("#rv-waiting").hidden = true;
  idle.querySelector("#rv-arrived").hidden = false;
  idle.querySelector("#rv-arrived button").focus();
  document.title = `● New work · ${title}`;
}

// A lease lasts only while its holder is there, so an abandoned tab gives its item back.
async function stillHere() {
  if (Date.now() - renewedAt < RENEW_MS) return;
  renewedAt = Date.now();
  const form = document.querySelector("#rv-form:not([data-skipped])");
  if (!form?.elements.assignment) return;
  try {
    const { held } = JSON.parse(await request(urls.renew.replace(/0(?=\/renew\/$)/, form.elements.assignment.value), {}));
    if (!held && form.isConnected && desk.ariaBusy !== "true") {
      form.querySelector("#rv-status").textContent = "Your hold on this item ended. Saving works unless someone else has taken it.";
    }
    await refreshProgress();
  } catch {
    // Nothing is lost: a save reports its own failure.
  }
}

// An item reopened by its address may have lost its lease long ago.
renewedAt = location.search ? 0 : Date.now();
for (const type of ["keyup", "pointermove", "wheel", "touchstart"]) addEventListener(type, stillHere, { passive: true });
document.addEventListener("visibilitychange", () => {
  if (document.hidden) spent += performance.now() - since;
  since = performance.now();
});
