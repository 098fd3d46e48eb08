// Behaviour shared by every page. Loaded before the body, so that the theme is set before the first paint.
(() => {
  // The key and the JSON value under which django-unfold keeps the choice, so one choice serves both shells.
  const THEME_KEY = "adminTheme";
  const root = document.documentElement;
  const systemDark = matchMedia("(prefers-color-scheme: dark)");

  function applyTheme() {
    const theme = JSON.parse(localStorage.getItem(THEME_KEY)) ?? "auto";
    const dark = theme === "dark" || (theme === "auto" && systemDark.matches);
    root.classList.toggle("dark", dark);
    root.classList.toggle("light", !dark);
    for (const button of document.querySelectorAll("[data-theme]")) {
      button.setAttribute("aria-pressed", button.dataset.theme === theme);
    }
  }

  function toast(message, tone = "bad") {
    let shelf = document.querySelector(".as-toasts");
    if (!shelf) {
      shelf = document.body.appendChild(Object.assign(document.createElement("div"), { className: "as-toasts" }));
    }
    if ([...shelf.children].some((shown) => shown.textContent === message)) return;
    const notice = Object.assign(document.createElement("div"), {
      className: `as-notice as-${tone}`,
      role: "alert",
      textContent: message,
    });
    shelf.append(notice);
    setTimeout(() => notice.remove(), 8000);
  }

  async function copy(button) {
    const source = button.dataset.copy ? document.querySelector(button.dataset.copy) : button.previousElementSibling;
    // Browsers offer the clipboard only over HTTPS or on localhost.
    if (!navigator.clipboard) {
      getSelection().selectAllChildren(source);
      return toast("Selected. Press Ctrl+C or ⌘C to copy.", "accent");
    }
    await navigator.clipboard.writeText(source.value ?? source.textContent);
    button.dataset.label ??= button.textContent;
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = button.dataset.label), 1500);
  }

  function closeMenus(except) {
    for (const menu of document.querySelectorAll(".as-menu[open]")) menu.open = menu.contains(except);
  }

  function failureMessage({ responseText, status }, contentType) {
    if (contentType?.startsWith("text/plain") && responseText) return responseText;
    const body = contentType?.startsWith("application/json") ? JSON.parse(responseText) : {};
    return body.error?.message ?? body.error ?? body.detail ?? `That did not work (HTTP ${status}). Reload the page and try again.`;
  }

  const csrfToken = () => document.querySelector("meta[name=csrf-token]")?.content;
  const on = (type, handler) => document.addEventListener(type, handler);

  on("click", ({ target }) => {
    closeMenus(target);
    const theme = target.closest("[data-theme]")?.dataset.theme;
    if (theme) {
      localStorage.setItem(THEME_KEY, JSON.stringify(theme));
      window.Alpine?.$data(root).switchTheme(theme);
      applyTheme();
    }
    const copyButton = target.closest("[data-copy]");
    if (copyButton) copy(copyButton);
    const dialog = target.closest("[data-dialog]")?.dataset.dialog;
    if (dialog) document.querySelector(dialog).showModal();
    target.closest("[data-close]")?.closest("dialog").close();
  });
  on("keydown", ({ key }) => key === "Escape" && closeMenus(null));
  on("change", ({ target }) => target.closest("[data-autosubmit]") && target.form?.requestSubmit());
  on("submit", (event) => {
    const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
    if (question && !confirm(question)) event.preventDefault();
  });
  on("htmx:configRequest", ({ detail }) => (detail.headers["X-CSRFToken"] = csrfToken()));
  on("htmx:beforeSwap", ({ detail }) => {
    // 422 carries a form with its errors.
    if (detail.xhr.status === 422) Object.assign(detail, { shouldSwap: true, isError: false });
  });
  on("htmx:responseError", ({ detail: { xhr } }) => toast(failureMessage(xhr, xhr.getResponseHeader("Content-Type"))));
  on("htmx:sendError", () => toast("The server cannot be reached. Check your connection."));
  on("DOMContentLoaded", applyTheme);
  on("DOMContentLoaded", () => {
    // Set directly: scrollIntoView would also move where the first Tab lands, past the skip link.
    const link = document.querySelector(".as-sidebar-link[aria-current]");
    if (!link) return;
    const list = link.parentElement;
    const hiddenBy = link.getBoundingClientRect().bottom - list.getBoundingClientRect().bottom;
    if (hiddenBy > 0) list.scrollTop = hiddenBy + list.clientHeight / 2;
  });
  systemDark.addEventListener("change", applyTheme);

  applyTheme();
  window.assay = { toast, csrfToken };
})();
