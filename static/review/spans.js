// Marks spans on the item's text. Offsets are code points of the stored text; the DOM counts UTF-16 units.
import { reveal } from "../trace/trace.js";

const COLOURS = 6;
const TEXTS = "trace-view [data-field]";

const codePoints = (text) => text.length - (text.match(/[\ud800-\udbff]/g)?.length ?? 0);
const markers = () => [...document.querySelectorAll("span-marker")];
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

function unitsIn(text, points) {
  let units = 0;
  for (; points > 0 && units < text.length; points--) units += text.codePointAt(units) > 0xffff ? 2 : 1;
  return units;
}

function rangeIn(element, start, end) {
  const [from, to] = [start, end].map((points) => unitsIn(element.textContent, points));
  const range = new Range();
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  for (let passed = 0, node; (node = walker.nextNode()); passed += node.length) {
    if (from >= passed && from < passed + node.length) range.setStart(node, from - passed);
    if (to > passed && to <= passed + node.length) range.setEnd(node, to - passed);
  }
  return range;
}

// The selection as spans without labels: one for each text that it touches, less the space at its ends.
function selected() {
  const selection = getSelection();
  if (selection.isCollapsed) return [];
  const range = selection.getRangeAt(0);
  return [...document.querySelectorAll(TEXTS)].filter((element) => range.intersectsNode(element)).flatMap((element) => {
    const upTo = (node, offset, otherwise) => {
      if (!element.contains(node)) return otherwise;
      const before = new Range();
      before.setStart(element, 0);
      before.setEnd(node, offset);
      return before.toString().length;
    };
    const whole = element.textContent;
    const from = upTo(range.startContainer, range.startOffset, 0);
    const dragged = whole.slice(from, upTo(range.endContainer, range.endOffset, whole.length));
    const text = dragged.trim();
    const start = codePoints(whole.slice(0, from + dragged.indexOf(text)));
    const { field, step } = element.dataset;
    return text ? [{ start, end: start + codePoints(text), text, field, step: step && Number(step) }] : [];
  });
}

function highlight() {
  for (let colour = 1; colour <= COLOURS; colour++) {
    const ranges = markers().flatMap(({ drawn = [] }) => drawn.filter((each) => each.colour === String(colour)));
    CSS.highlights.set(`span-${colour}`, new Highlight(...ranges.map(({ range }) => range)));
  }
}

class SpanMarker extends HTMLElement {
  connectedCallback() {
    this.input = this.querySelector("input");
    this.pens = [...this.querySelectorAll(".af-pen")];
    for (const pen of this.pens) {
      // Pressing a button would otherwise drop the selection.
      pen.onpointerdown = (event) => event.preventDefault();
      pen.onclick = () => this.mark(pen) || hold(pen.ariaPressed === "true" ? null : pen);
    }
    this.draw();
  }

  get spans() {
    return JSON.parse(this.input.value || "[]");
  }

  set spans(spans) {
    this.input.value = JSON.stringify(spans);
    this.draw();
    this.input.dispatchEvent(new Event("input", { bubbles: true }));
  }

  textOf({ field, step }) {
    const key = field || this.dataset.home || document.querySelector("trace-view")?.dataset.main;
    const place = step == null ? ":not([data-step])" : `[data-step="${Number(step)}"]`;
    // The task and the final answer are shown twice: on top, and in their place.
    return [...document.querySelectorAll(`trace-view [data-field="${CSS.escape(key)}"]${place}`)];
  }

  mark(pen) {
    const found = selected().map((span) => ({ ...span, label: pen.value }));
    if (!found.length) return false;
    const same = (a, b) => ["start", "end", "label"].every((key) => a[key] === b[key]) && this.textOf(a)[0] === this.textOf(b)[0];
    this.spans = [...this.spans, ...found].filter((span, index, all) => all.findIndex((other) => same(span, other)) === index);
    getSelection().removeAllRanges();
    return true;
  }

  draw() {
    this.drawn = [];
    const rows = this.spans.map((span, index) => {
      const pen = this.pens.find(({ value }) => value === span.label);
      const colour = pen?.dataset.colour ?? String(COLOURS);
      const ranges = this.textOf(span).map((element) => rangeIn(element, span.start, span.end));
      this.drawn.push(...ranges.map((range) => ({ range, colour })));
      const quote = ranges[0]?.toString() || `characters ${span.start} to ${span.end}`;
      const show = make("button", { type: "button", title: "Show in the item" });
      show.append(make("b", { textContent: pen?.firstChild.textContent ?? span.label }), make("bdi", { textContent: quote.slice(0, 200) }));
      show.onclick = () => ranges.length && reveal(ranges.at(-1).startContainer.parentElement);
      const remove = make("button", { type: "button", textContent: "×", ariaLabel: `Remove the span “${quote.slice(0, 40)}”` });
      remove.onclick = () => (this.spans = this.spans.filter((_, other) => other !== index));
      const row = make("li");
      row.dataset.colour = colour;
      row.append(show, remove);
      return row;
    });
    this.querySelector(".af-spans").replaceChildren(...rows);
    highlight();
  }
}

// A label that is held marks each selection as soon as it is made.
function hold(pen) {
  for (const each of document.querySelectorAll("span-marker .af-pen")) each.ariaPressed = each === pen;
}

function offerLabels() {
  document.querySelector(".af-offer")?.remove();
  const marker = document.querySelector(".af-active span-marker") ?? markers()[0];
  if (!marker || !selected().length) return;
  const held = document.querySelector("span-marker .af-pen[aria-pressed=true]");
  if (held) return held.click();
  marker.dispatchEvent(new Event("af:activate", { bubbles: true }));
  const offer = make("div", { className: "af-offer af-pens" });
  for (const pen of marker.pens) {
    offer.append(Object.assign(pen.cloneNode(true), { onclick: pen.onclick, onpointerdown: pen.onpointerdown }));
  }
  document.body.append(offer);
  const { left, bottom } = [...getSelection().getRangeAt(0).getClientRects()].at(-1);
  offer.style.left = `${Math.max(8, Math.min(left, innerWidth - offer.offsetWidth - 8))}px`;
  offer.style.top = `${Math.max(8, Math.min(bottom + 6, innerHeight - offer.offsetHeight - 8))}px`;
}

customElements.define("span-marker", SpanMarker);

let dragging = false;
let settling;
document.addEventListener("mousedown", () => (dragging = true));
document.addEventListener("mouseup", ({ target }) => {
  dragging = false;
  if (!target.closest?.(".af-pen")) offerLabels();
});
document.addEventListener("selectionchange", () => {
  clearTimeout(settling);
  if (getSelection().isCollapsed) document.querySelector(".af-offer")?.remove();
  // Touch and caret browsing have no mouseup to say that the selection is finished.
  else if (!dragging && !document.querySelector(".af-offer")) settling = setTimeout(offerLabels, 700);
});
// The item and the form may be swapped into the page at different times.
document.addEventListener("htmx:afterSettle", () => markers().forEach((marker) => marker.draw()));
