// The pieces that every view is made of.

import { download } from "data.js";
import { h } from "dom.js";

export function card(title, note, body, actions) {
  const head = h("div.card-head", h("h2", title), actions && h("div.actions", actions));
  return h("section.card", head, note && h("p.note.lead", note), body);
}

/** A column is a heading, or `{left: heading}` for one of words. Columns with no content go. */
export function table(columns, rows) {
  const cells = rows.map((row) => row.cells ?? row);
  const used = columns.map((_, at) => cells.some((row) => row[at] || row[at] === 0));
  const line = (tag, row) =>
    row.map(
      (cell, at) => used[at] && h(tag, { class: "left" in Object(columns[at]) && "left" }, cell),
    );
  const body = rows.map((row, at) => h("tr", { class: row.class }, line("td", cells[at])));
  const head = h(
    "tr",
    line(
      "th",
      columns.map((column) => column.left ?? column),
    ),
  );
  return h("div.scroll", h("table", h("thead", head), h("tbody", body)));
}

export const badge = (text, tone) => h("span.badge", { class: tone }, text);

export const notice = (text, tone) => h("p.notice", { class: tone, role: tone && "alert" }, text);

export const empty = (title, text) => h("section.card.empty", h("h2", title), h("p.note", text));

export const field = (name, ...content) => h("div.field", h("h4", name), h("div", content));

export function select(name, options, onpick) {
  const onchange = (event) => onpick(event.target.value);
  return h("label.select", h("span", name), h("select", { onchange, "aria-label": name }, options));
}

export const option = (value, text, chosen) =>
  h("option", { value: String(value), selected: String(value) === String(chosen) }, text);

export function downloadButton(label, name) {
  const onclick = async ({ currentTarget: button }) => {
    button.disabled = true;
    await download(name).catch((error) => button.after(notice(error.message, "bad")));
    button.disabled = false;
  };
  return h("button", { onclick, title: `Save as ${label}` }, `↓ ${label}`);
}
