// Unsaved answers. They stay in the browser, so they need no connection and never reach a statistic.

const PREFIX = "assay.draft.";
const KEPT_MS = 30 * 24 * 3600 * 1000;

export const readDraft = (key) => JSON.parse(localStorage.getItem(PREFIX + key))?.values;
export const dropDraft = (key) => localStorage.removeItem(PREFIX + key);
export const keepDraft = (key, values) => localStorage.setItem(PREFIX + key, JSON.stringify({ at: Date.now(), values }));

for (const key of Object.keys(localStorage).filter((each) => each.startsWith(PREFIX))) {
  if (Date.now() - JSON.parse(localStorage.getItem(key)).at > KEPT_MS) localStorage.removeItem(key);
}
