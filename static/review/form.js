// The keyboard in the answer form. Digits answer the active question; a label's own letter works from anywhere.
import { shortcut } from "../trace/keys.js";
import "./spans.js";

const SINGLE_CHOICE = "[data-type=radio], [data-type=likert], [data-type=select]";

class AnswerForm extends HTMLElement {
  connectedCallback() {
    this.questions = [...this.querySelectorAll(".af-question")];
    this.classList.toggle("af-several", this.questions.length > 1);
    this.activate(this.questions[0]);
    for (const type of ["focusin", "pointerdown", "af:activate"]) {
      this.addEventListener(type, ({ target }) => this.activate(target.closest(".af-question") ?? this.active));
    }
    this.addEventListener("input", ({ target }) => target.closest(".af-question")?.classList.remove("af-invalid"));
  }

  get isOneKey() {
    return this.questions.length === 1 && this.questions[0].matches(SINGLE_CHOICE);
  }

  // Each input's values by its name: the form of a draft, and of a verdict to accept.
  get values() {
    const values = {};
    for (const input of this.querySelectorAll("[name]")) {
      values[input.name] ??= [];
      if (input.checked || !input.matches("[type=radio], [type=checkbox]")) values[input.name].push(input.value);
    }
    return values;
  }

  set values(values) {
    for (const input of this.querySelectorAll("[name]")) {
      const given = values[input.name];
      if (!given) continue;
      if (input.matches("[type=radio], [type=checkbox]")) input.checked = given.includes(input.value);
      else input.value = given[0] ?? "";
    }
    for (const marker of this.querySelectorAll("span-marker")) marker.draw();
  }

  activate(question) {
    this.active = question;
    for (const each of this.questions) each.classList.toggle("af-active", each === question);
  }

  goTo(question) {
    if (!question) return;
    this.activate(question);
    question.scrollIntoView({ block: "nearest" });
    if (question.matches("[data-type=text]")) question.querySelector("[name]").focus();
    else if (this.contains(document.activeElement)) document.activeElement.blur();
  }

  move(by) {
    this.goTo(this.questions[this.questions.indexOf(this.active) + by]);
  }

  pointOut(scheme) {
    const question = this.questions.find((each) => each.dataset.scheme === scheme);
    question?.classList.add("af-invalid");
    this.goTo(question);
    return question;
  }

  controlFor(key) {
    const selector = `[data-key="${CSS.escape(key)}"]`;
    return this.active?.querySelector(selector) ?? (/\d/.test(key) ? null : this.querySelector(selector));
  }

  choose(control) {
    const question = control.closest(".af-question");
    this.activate(question);
    if (control.matches("option")) {
      control.selected = true;
      control.parentElement.dispatchEvent(new Event("input", { bubbles: true }));
    } else control.click();
    if (!question.matches(SINGLE_CHOICE)) return;
    this.move(1);
    this.dispatchEvent(new Event("af:chosen", { bubbles: true }));
  }

  clear() {
    const input = this.active?.querySelector("[name]");
    if (!input) return;
    this.values = { [input.name]: [] };
    input.dispatchEvent(new Event("input", { bubbles: true }));
  }

  pressed(event) {
    const key = shortcut(event);
    // Letters in a drop-down list search it.
    if (!key || (event.target.closest("select") && /^\p{L}$/u.test(key))) return;
    // Shift with a letter reaches the command that a label's key would hide.
    const control = event.shiftKey && /^\p{L}$/u.test(key) ? null : this.controlFor(key);
    const action = control
      ? () => this.choose(control)
      : { "]": () => this.move(1), "[": () => this.move(-1), backspace: () => this.clear() }[key];
    if (!action) return;
    event.preventDefault();
    // A key held down must not label items that nobody has read.
    if (!event.repeat && !this.closest("[aria-busy=true]")) action();
  }
}

customElements.define("answer-form", AnswerForm);

document.addEventListener("keydown", (event) => document.querySelector("answer-form")?.pressed(event), true);
document.addEventListener("keydown", ({ key, target }) => {
  if (key === "Escape" && target.closest("answer-form")) target.blur();
});
