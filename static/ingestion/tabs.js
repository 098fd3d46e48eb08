// Shows the panel of the tab that was chosen. It listens on the document, so it outlives htmx's swaps.
document.addEventListener("click", (event) => {
  const chosen = event.target.closest('[role="tab"]');
  if (!chosen) return;
  for (const tab of chosen.parentElement.children) {
    tab.setAttribute("aria-selected", tab === chosen);
    document.getElementById(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
  }
});
