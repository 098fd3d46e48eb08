// Shows the chosen provider's defaults as placeholders, and keeps the Test result true to the form.
const form = document.getElementById("connection");
const result = document.getElementById("test-result");
const hints = JSON.parse(document.getElementById("provider-hints").textContent);

function showHints() {
  for (const [name, hint] of Object.entries(hints[form.elements.endpoint_type.value])) {
    form.elements[name].placeholder = hint;
  }
}

showHints();
form.elements.endpoint_type.addEventListener("change", showHints);
form.addEventListener("input", () => result.replaceChildren());
form.addEventListener("htmx:beforeRequest", () => (result.textContent = "Calling the model…"));
