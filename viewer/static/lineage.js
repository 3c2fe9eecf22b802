// A skill's ancestors, back through its refinements, splits and merges.

import { h } from "dom.js";
import { signed, spread, toneOf } from "format.js";
import { badge } from "parts.js";
import { gist } from "terms.js";

export const CHANGES = {
  materialize: "new skill",
  refine: "refinement",
  split: "split",
  simplify: "simplification",
  merge: "merge",
  retire: "retirement",
};

const label = ({ name, version }) => `${name}@${version}`;

export function lineage(skill, revisions) {
  if (!revisions.length)
    return h("p.note", skill.parents.length ? `From ${skill.parents.join(" and ")}` : "None.");
  return h(
    "ol.lineage",
    revisions.map((revision, at) => entry(revision, revisions.slice(at + 1))),
  );
}

function entry({ skill, round, change, gain }, earlier) {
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
      gain &&
        h("small", { class: toneOf(gain.low, gain.high), title: spread(gain) }, signed(gain.mean)),
    ),
    gist(skill, parents.filter(Boolean)),
    branches && h("p.note", `From ${skill.parents.join(" and ")}`),
  );
}
