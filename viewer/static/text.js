// A game's own text. Sentences wrap, and the rows of a board never do.

import { h } from "dom.js";

const WORDS = /\p{L}{3}.*?[\s\p{P}]\p{L}{3}|[\p{sc=Han}\p{sc=Hiragana}]{12}/u;
const WIDEST_BOARD = 200;

export const hasWords = (row) => WORDS.test(row);

/** A row has no two words, or has columns, or is exactly as long as the line beside it. */
export function lines(text) {
  const rows = String(text).split("\n");
  const isRow = (row, at) =>
    row.length <= WIDEST_BOARD &&
    (!hasWords(row) ||
      /\S {3}/.test(row) ||
      [rows[at - 1], rows[at + 1]].some((other) => other?.length === row.length));
  return rows.map((row, at) =>
    h("span.line", { class: isRow(row, at) && "row" }, row + (at < rows.length - 1 ? "\n" : "")),
  );
}
