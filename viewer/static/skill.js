// A skill's card: its contract, what has been measured of it, its evidence and its lineage.

import { colourOf } from "colours.js";
import { h } from "dom.js";
import { locate } from "episodes.js";
import { counted, moves, percent, plain, signed, spreadAt, toneOf } from "format.js";
import { isEstimated, lineage } from "lineage.js";
import { badge, field } from "parts.js";
import { link } from "route.js";
import { conditions, proseOf, rules } from "terms.js";

const ORIGINS = {
  person: "written by a person",
  statistics: "mined",
  vae: "mined by the VAE",
  model: "written by a model",
};

export function skillCard({ skill, excerpts, lineage: revisions }, rank, context) {
  const { gain, pass_rate, verified_on, confidence = context.confidence } = skill.evidence;
  const standing = context.standings[skill.name];
  const sensors = context.sensed_by[skill.name];
  const estimated = isEstimated(skill, context.rulings);
  const marks = [
    badge(standing, standing === "proven" ? "good" : "warm"),
    badge(`priority ${rank}`),
    badge(`version ${skill.version}`),
    badge(ORIGINS[skill.origin]),
  ];
  const contract = [
    field("Requires", conditions(skill.requires) || h("span.muted", "Nothing: it always applies")),
    field(
      "Plan",
      h(
        "ol.steps",
        skill.plan.map((step) => planStep(step, skill)),
      ),
    ),
    field("Ensures", conditions(skill.ensures) || h("span.muted", "Nothing")),
    skill.abort.length > 0 && field("Abort", conditions(skill.abort)),
    ...(skill.checks ?? []).map(({ when, must }) =>
      field("Checks", h("span", when.length > 0 && ["When ", conditions(when)], " Must have ", conditions(must))),
    ),
    sensors.length > 0 && field("Sensors", sensors.join(", ")),
  ];
  const measures = [
    gain
      ? measure(
          estimated ? "Estimated effect" : "Effect on score",
          h("span", { class: toneOf(gain.low, gain.high) }, signed(gain.mean)),
          `${estimated ? "From held-out logs" : "Of its last accepted change"}. ${spreadAt(gain, confidence)}`,
        )
      : measure("Effect on score", "–", "Not measured"),
    pass_rate === null
      ? measure("Pass rate", "–", skill.ensures.length ? "Not measured" : "It ensures nothing")
      : measure(
          "Pass rate",
          percent(pass_rate),
          `Of ${counted(verified_on, "held-out segment")}`,
          pass_rate,
        ),
    context.uses && use(skill.name, context.uses),
  ];
  const cited = excerpts.map((excerpt) => evidence(excerpt, skill.name, context));
  return frame(skill.name, context, marks, [
    h("p.summary", skill.summary),
    h("div.columns", h("div", contract), h("div.measures", measures)),
    h(
      "div.columns.history",
      h("div", h("h4", "Lineage, newest first"), lineage(skill, revisions, context.rulings)),
      h(
        "div",
        h("h4", "Evidence"),
        cited.length ? h("ul.evidence", cited) : h("p.note", "No segment is cited."),
      ),
    ),
  ]);
}

export function usedSkillCard(name, context) {
  const { plan, first } = context.uses.skills[name];
  const steps = field(
    "Plan",
    h(
      "ol.steps",
      plan.map((text) => h("li", text)),
    ),
  );
  const example = field(
    "First use",
    h("ul.evidence", evidence({ citation: first }, name, context)),
  );
  return frame(
    name,
    context,
    [],
    h("div.columns", h("div", steps, example), use(name, context.uses)),
  );
}

function frame(name, { wanted }, marks, body) {
  const attributes = { class: name === wanted && "wanted", style: { "--own": colourOf(name) } };
  return h(
    "article.card.skill-card",
    attributes,
    h("div.card-head", h("h2", name), h("div.badges", marks)),
    body,
  );
}

function planStep(step, skill) {
  const prose = proseOf(step, skill);
  const length = step.repeat > 1 && h("small", `for ${step.repeat} moves`);
  return h(
    "li",
    prose && h("p", prose),
    h("div.badges", rules(step) || (!prose && "Any move"), length),
  );
}

function measure(name, value, note, share) {
  const meter =
    share !== undefined && h("div.meter", h("i", { style: { width: `${100 * share}%` } }));
  return h("div.measure", h("h4", name), h("strong", value), meter, h("p.note", note));
}

function use(name, { batch, skills, advised, episodes, moves }) {
  if (!episodes) return measure("Use", "–", "No episode with this bank yet");
  const noun = batch.endsWith("-validate") ? "validation episode" : "episode";
  const own = Object.hasOwn(skills, name) ? skills[name] : { moves: 0, checked: 0 };
  const share = own.moves / (moves || 1);
  const notes = [
    `Of the moves in ${counted(episodes, noun)}`,
    own.checked && `Its contract held in ${plain(own.held)} of ${plain(own.checked)} uses`,
    Object.hasOwn(advised, name) && `Shown as advice on ${counted(advised[name], "other move")}`,
  ];
  return measure("Use", percent(share), notes.filter(Boolean).join(". "), share);
}

function evidence(
  { citation, moves: played = [], reward = null },
  skill,
  { batches, run, version },
) {
  const address = `${run}/${citation.batch}/${citation.seed}`;
  const found = locate(batches, address);
  const href =
    found &&
    link({ view: "replay", a: address, from: citation.start, to: citation.stop, skill, version });
  const title = h("b", `${found?.batch.title ?? citation.batch}, ${moves(citation)}`);
  const earned = reward !== null && h("small", `reward ${plain(reward)}`);
  const what = h("span.played", found ? played.join(" → ") : "The episode is not here.");
  return h("li", h(href ? "a" : "div", { href }, h("span.cite", title, earned), what));
}
