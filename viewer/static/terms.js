// A skill's conditions, written out.

import { h } from "dom.js";

/** Mined prose only spells out the conditions. */
export const isMined = ({ origin }) => origin === "statistics" || origin === "vae";

/** Those that are not among the `old` ones, if any are given, are marked as new. */
export const conditions = (texts, old) =>
  texts.length > 0 &&
  texts.map((text) => h("code", { class: old?.includes(text) === false && "new" }, text));

const termsOf = ({ requires, plan }) => [...requires, ...plan.flatMap((step) => step.move)];

/** The whole skill on a line, with what it gained and lost against its parents. */
export function outline(skill, parents = []) {
  const old = parents.length ? parents.flatMap(termsOf) : undefined;
  const word = (text) => h("span.muted", text);
  const steps = skill.plan.map(({ say, move }, at) => [
    at > 0 && word("then"),
    say && !(isMined(skill) && move.length) && h("span", say),
    conditions(move, old) || (!say && word("any move")),
  ]);
  const lost = [...new Set(old)].filter((text) => !termsOf(skill).includes(text));
  const when = skill.requires.length > 0 && [word("when"), conditions(skill.requires, old)];
  return h(
    "div.badges.outline",
    steps,
    when,
    lost.map((text) => h("del", h("code", text))),
  );
}
