// Sends the chosen file as a request's whole body, so that the server can stream it.
const zone = document.querySelector("#drop-zone");
// Kept out of the page, where the admin theme would take it for a widget of its own.
const input = Object.assign(document.createElement("input"), { type: "file" });
const panel = document.querySelector("#uploading");
const problem = document.querySelector("#upload-error");

function rest(message = "") {
  zone.hidden = false;
  panel.hidden = true;
  input.value = "";
  problem.textContent = message;
  problem.hidden = !message;
}

function upload(files) {
  const [file] = files;
  if (!file || zone.hidden) return;
  if (files.length > 1) return rest("Upload one file at a time.");
  if (file.size > Number(zone.dataset.maxBytes)) return rest(`${file.name} is too large. Split it, or gzip it.`);
  rest();
  zone.hidden = true;
  panel.hidden = false;
  panel.querySelector("[role=status]").textContent = `Uploading ${file.name}`;

  // fetch cannot report an upload's progress.
  const request = new XMLHttpRequest();
  request.open("POST", `${zone.dataset.url}?name=${encodeURIComponent(file.name)}`);
  request.responseType = "json";
  request.setRequestHeader("Content-Type", "application/octet-stream");
  request.setRequestHeader("X-CSRFToken", assay.csrfToken());
  request.upload.onprogress = (event) => (panel.querySelector("progress").value = event.loaded / event.total || 0);
  request.onload = () => {
    if (request.status === 201) location.assign(request.response.page_url);
    else rest(request.response?.error ?? `The server refused the file (${request.status}).`);
  };
  request.onerror = () => rest("The upload was cut off. Check your connection and try again.");
  request.onabort = () => rest();
  panel.querySelector("button").onclick = () => request.abort();
  request.send(file);
}

zone.addEventListener("click", () => input.click());
input.addEventListener("change", () => upload([...input.files]));
addEventListener("pageshow", (event) => event.persisted && rest());
addEventListener("dragover", (event) => {
  event.preventDefault();
  zone.classList.add("over");
});
addEventListener("dragleave", () => zone.classList.remove("over"));
addEventListener("drop", (event) => {
  event.preventDefault();
  zone.classList.remove("over");
  upload([...event.dataTransfer.files]);
});
