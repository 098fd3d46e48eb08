// A list with tick boxes shows its actions once something is chosen.
document.addEventListener("change", ({ target }) => {
  const form = target.closest("[data-selection]");
  if (!form) return;
  const boxes = [...form.querySelectorAll("[name=item]")];
  if (target.matches("[data-select-all], [name=every_match]")) boxes.forEach((box) => (box.checked = target.checked));
  const everyMatch = form.querySelector("[name=every_match]");
  const all = boxes.every((box) => box.checked);
  if (everyMatch && !all) everyMatch.checked = false;
  form.querySelector("[data-select-all]").checked = all;
  form.querySelector("[data-selection-actions]").hidden = !boxes.some((box) => box.checked);
});
