// A skill's conditions and weights, written out.

import { h } from "dom.js";

/** Mined prose only spells out the conditions. */
const isMined = ({ origin }) => origin === "statistics" || origin === "vae";

/** Those that are not among the `old` ones, if any are given, are marked as new. */
export const conditions = (texts, old) =>
  texts.length > 0 &&
  texts.map((text) => h("code", { class: old?.includes(text) === false && "new" }, text));

const weightsOf = ({ prefer = {} }) =>
  Object.entries(prefer).map(([term, weight]) => `${weight < 0 ? "" : "+"}${weight} ${term}`);

const rulesOf = (step) => [...step.move, ...weightsOf(step)];

const termsOf = ({ requires, plan }) => [...requires, ...plan.flatMap(rulesOf)];

const word = (text) => h("span.muted", text);

/** A plan step's conditions and then its weights, or false if it has neither. */
export const rules = (step, old) =>
  rulesOf(step).length > 0 && [
    conditions(step.move, old),
    weightsOf(step).length > 0 && [word("prefer"), conditions(weightsOf(step), old)],
  ];

/** A plan step's own words, unless they only spell out its rules. */
export const proseOf = (step, skill) => !(isMined(skill) && rulesOf(step).length) && step.say;

/** The whole skill on a line, with what it gained and lost against its parents. */
export function outline(skill, parents = []) {
  const old = parents.length ? parents.flatMap(termsOf) : undefined;
  const steps = skill.plan.map((step, at) => [
    at > 0 && word("then"),
    proseOf(step, skill) && h("span", step.say),
    rules(step, old) || (!step.say && word("any move")),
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
