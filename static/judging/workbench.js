// Keeps an unsaved rubric through the reloads that paging and finished runs cause.
const form = document.querySelector("#rubric-form");
if (form) {
  const key = `assay:rubric:${form.dataset.draft}`;
  const fields = [form.elements.rubric, form.elements.note];
  const discard = form.querySelector("[data-discard]");
  const isEdited = () => fields.some((field) => field.value !== field.defaultValue);

  function remember() {
    discard.hidden = !isEdited();
    if (isEdited()) sessionStorage.setItem(key, JSON.stringify(fields.map((field) => field.value)));
    else sessionStorage.removeItem(key);
  }

  JSON.parse(sessionStorage.getItem(key))?.forEach((value, index) => (fields[index].value = value));
  remember();
  form.addEventListener("input", remember);
  discard.addEventListener("click", () => {
    form.reset();
    form.elements.rubric.dispatchEvent(new Event("input", { bubbles: true }));
  });
  // Once the server holds the draft as a version, it shows that version instead.
  form.addEventListener("submit", () => "stored" in form.dataset && sessionStorage.removeItem(key));
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit(form.elements.try);
  });
}
