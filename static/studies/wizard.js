const form = document.getElementById("wizard");
const models = document.getElementById("models");
const field = (row, name) => row.querySelector(`[name$="-${name}"]`);

function showWhatApplies() {
  const { k_samples: samples, strategy, sample_size: size, stratify_by: stratifyBy } = form.elements;
  for (const row of models.children) {
    const temperature = field(row, "temperature").valueAsNumber;
    row.querySelector("[data-cold]").hidden = !(temperature === 0 && samples.valueAsNumber > 1);
  }
  stratifyBy.closest(".as-field").hidden = strategy.value !== "stratified";
  size.closest(".as-field").hidden = strategy.value === "all";
}

function addModel() {
  const total = form.elements["models-TOTAL_FORMS"];
  const previous = [...models.children].findLast((row) => !row.hidden);
  const markup = document.getElementById("model-row").innerHTML;
  models.insertAdjacentHTML("beforeend", markup.replaceAll("__prefix__", total.value++));
  const row = models.lastElementChild;
  // Models that are compared often share a server.
  for (const name of previous ? ["endpoint_type", "base_url"] : []) {
    field(row, name).value = field(previous, name).value;
  }
  field(row, "model").focus();
}

form.addEventListener("input", showWhatApplies);
form.addEventListener("click", ({ target }) => {
  if (target.closest("[data-add-model]")) addModel();
  if (target.closest("[data-remove-model]")) {
    const row = target.closest(".st-model");
    field(row, "DELETE").checked = row.hidden = true;
  }
});
showWhatApplies();
