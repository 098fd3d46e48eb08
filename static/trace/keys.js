// Single-key shortcuts. A control offers itself with `data-command`; a label's own key comes first.

const TYPING = "textarea, input:not([type=radio], [type=checkbox]), [contenteditable]";

// The key that was meant, or null while the person is typing or using the browser's own shortcuts.
export function shortcut(event) {
  if (event.defaultPrevented || event.isComposing || event.target.closest(TYPING)) return null;
  if (event.metaKey || ((event.ctrlKey || event.altKey) && !event.getModifierState("AltGraph"))) return null;
  if (document.querySelector("dialog[open]")) return null;
  // The digit row needs Shift on some layouts, and others have no Latin letters.
  const place = /^(?:Digit|Key)(.)$/.exec(event.code)?.[1];
  const foreign = /^[^\0-\u024f]$/u.test(event.key) || (/\d/.test(place) && !event.shiftKey);
  return (foreign && place ? place : event.key).toLowerCase();
}

document.addEventListener("keydown", (event) => {
  const key = shortcut(event);
  const control = key && document.querySelector(`[data-command="${CSS.escape(key)}"]:not(:disabled)`);
  if (!control) return;
  event.preventDefault();
  if (event.repeat) return;
  if (control.matches(TYPING)) control.focus();
  else control.click();
});
