// A skill's ancestors, back through its refinements, splits and merges.

import { h } from "dom.js";
import { gainOf, spread, toneOf } from "format.js";
import { badge } from "parts.js";
import { outline } from "terms.js";

export const CHANGES = {
  materialize: "new skill",
  refine: "refinement",
  split: "split",
  simplify: "simplification",
  merge: "merge",
  retire: "retirement",
  reorder: "reordering",
};

const label = ({ name, version }) => `${name}@${version}`;

/** Whether the gain of this version of a skill comes from logs alone, and not from play. */
export const isEstimated = (skill, rulings) =>
  rulings.some(
    ({ ruling, companions }) =>
      ruling.judge === "logs" && [ruling.skill, ...companions].map(label).includes(label(skill)),
  );

export function lineage(skill, revisions, rulings) {
  if (!revisions.length)
    return h("p.note", skill.parents.length ? `From ${skill.parents.join(" and ")}` : "None.");
  return h(
    "ol.lineage",
    revisions.map((revision, at) => entry(revision, revisions.slice(at + 1), rulings)),
  );
}

function entry({ skill, round, change, gain }, earlier, rulings) {
  const parents = skill.parents.map(
    (name) => earlier.find((each) => label(each.skill) === name)?.skill,
  );
  // Going down the list says it all, unless the line branches.
  const branches =
    parents.length > 1 ||
    change === "split" ||
    parents.some((each) => each !== earlier[0]?.skill || !each);
  return h(
    "li",
    h(
      "div.badges",
      badge(CHANGES[change] ?? (round ? "revision" : "brought"), "accent"),
      h("b", label(skill)),
      h("small", `round ${round}`),
      gain?.n > 0 &&
        h("small", { class: toneOf(gain.low, gain.high), title: spread(gain) }, gainOf(gain)),
      gain?.n > 0 && isEstimated(skill, rulings) && h("small", "estimated"),
    ),
    outline(skill, parents.filter(Boolean)),
    branches && h("p.note", `From ${skill.parents.join(" and ")}`),
  );
}
