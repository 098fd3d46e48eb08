// Folding, linking and moving about in what `render_view` draws.
import { shortcut } from "./keys.js";

const LAYOUT_KEY = "assay.layout.";
const SETTLE_MS = 100;

// Reported after layout and only for what is rendered, so a long trace is never measured whole.
const overflows = new ResizeObserver((entries) => {
  const clamps = entries.map(({ target }) => target.parentElement).filter((clamp) => !clamp.matches(".tv-open"));
  const cut = clamps.map((clamp) => clamp.scrollHeight > clamp.clientHeight + 2);
  clamps.forEach((clamp, index) => clamp.classList.toggle("tv-cut", cut[index]));
});

function unfold(clamp, open) {
  clamp.classList.toggle("tv-open", open);
  const button = clamp.nextElementSibling;
  button.ariaExpanded = open;
  button.textContent = open ? "Show less" : "Show all";
}

function setLayout(trace, panes) {
  const button = trace.querySelector("[data-trace=layout]");
  if (!button) return;
  trace.classList.toggle("tv-panes", panes);
  button.firstChild.data = panes ? "Timeline " : "Panes ";
}

export function reveal(element) {
  const clamp = element.closest(".tv-clamp");
  if (clamp) unfold(clamp, true);
  element.scrollIntoView({ block: "nearest" });
}

class TraceView extends HTMLElement {
  current = null;

  connectedCallback() {
    // What is off screen waits until after the first paint; in a heavy trace, until it is scrolled to.
    this.settling = setTimeout(() => {
      for (const trace of this.querySelectorAll(".tv-lazy:not(.tv-heavy)")) trace.classList.remove("tv-lazy");
    }, SETTLE_MS);
    this.onclick = ({ target }) => this.clicked(target);
    this.texts = this.querySelectorAll(".tv-clamp > .tv-text");
    for (const text of this.texts) overflows.observe(text);
    for (const trace of this.querySelectorAll(".tv-trace")) {
      const layout = localStorage.getItem(LAYOUT_KEY + trace.dataset.display);
      if (layout) setLayout(trace, layout === "panes");
    }
  }

  disconnectedCallback() {
    clearTimeout(this.settling);
    for (const text of this.texts) overflows.unobserve(text);
  }

  clicked(target) {
    const button = target.closest("[data-trace]");
    if (button) return this[button.dataset.trace](button);
    const card = target.closest(".tv-linked :is(.tv-step, [data-shows])");
    if (!card || !getSelection().isCollapsed || target.closest("a, summary")) return;
    const shown = card.dataset.shows && card.closest(".tv-trace").querySelector(`[data-index="${card.dataset.shows}"]`);
    if (shown && target.closest(".tv-label")) this.goTo(shown);
    else this.point(this.current === (shown || card) ? null : shown || card);
  }

  more(button) {
    const clamp = button.previousElementSibling;
    unfold(clamp, !clamp.matches(".tv-open"));
    if (!clamp.matches(".tv-open")) button.scrollIntoView({ block: "nearest" });
  }

  expand() {
    const open = this.classList.toggle("tv-expanded");
    for (const clamp of this.querySelectorAll(".tv-clamp")) unfold(clamp, open);
    if (open) for (const fold of this.querySelectorAll("details")) fold.open = true;
    for (const button of this.querySelectorAll("[data-trace=expand]")) {
      button.firstChild.data = open ? "Collapse " : "Expand all ";
    }
  }

  layout(button) {
    const panes = !button.closest(".tv-trace").matches(".tv-panes");
    for (const trace of this.querySelectorAll(".tv-trace")) {
      setLayout(trace, panes);
      localStorage.setItem(LAYOUT_KEY + trace.dataset.display, panes ? "panes" : "timeline");
    }
    this.current?.scrollIntoView({ block: "center" });
  }

  "next-error"() {
    const errors = [...this.querySelectorAll(".tv-failed")];
    const follows = (step) => this.current?.compareDocumentPosition(step) & Node.DOCUMENT_POSITION_FOLLOWING;
    this.goTo(errors.find(follows) ?? errors[0]);
  }

  move(by) {
    const steps = [...this.querySelectorAll(".tv-step")];
    // With no step chosen, going up starts from the end.
    const step = this.current ? steps[steps.indexOf(this.current) + by] : steps.at(by < 0 ? -1 : 0);
    if (step) this.goTo(step, "nearest");
  }

  goTo(step, block = "center") {
    this.point(step);
    step.scrollIntoView({ block });
  }

  // Marks a step, and with it the reasoning, calls, results and answer that belong to the same turn.
  point(step) {
    for (const marked of this.querySelectorAll(".tv-current, .tv-related")) marked.classList.remove("tv-current", "tv-related");
    this.current = step;
    step?.classList.add("tv-current");
    const trace = step?.closest(".tv-linked");
    for (const other of trace ? step.closest(".tv-turn").querySelectorAll(".tv-step") : []) {
      other.classList.add("tv-related");
      trace.querySelector(`[data-shows="${other.dataset.index}"]`)?.classList.add("tv-related");
    }
  }
}

customElements.define("trace-view", TraceView);

document.addEventListener("keydown", (event) => {
  const key = shortcut(event);
  const view = document.querySelector("trace-view");
  if (!view || event.target.closest("select")) return;
  if (key === "j" || key === "k") view.move(key === "j" ? 1 : -1);
  else if (key === "o") (view.current ?? view).querySelector(".tv-cut + .tv-more")?.click();
});
