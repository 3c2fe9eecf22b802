// A skill's card: its contract, what has been measured of it, its evidence and its lineage.

import { colourOf } from "colours.js";
import { h } from "dom.js";
import { locate } from "episodes.js";
import { counted, gainOf, moves, percent, plain, spreadAt, toneOf } from "format.js";
import { isEstimated, lineage } from "lineage.js";
import { badge, card, field } from "parts.js";
import { link } from "route.js";
import { conditions, proseOf, rules } from "terms.js";

const ORIGINS = {
  person: "written by a person",
  statistics: "mined",
  vae: "mined by the VAE",
  model: "written by a model",
};

const TONES = { proven: "good", "on trial": "warm", "rolled back": "bad", "not accepted": "bad" };

/** `context.back` is the place to which a replay of its evidence leads back. */
export function skillCard(own, title, more, context) {
  const { skill, standing, sensors, excerpts, lineage: revisions } = own;
  const { pass_rate, verified_on, logs } = skill.evidence;
  const marks = [badge(standing, TONES[standing]), more, badge(ORIGINS[skill.origin])];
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
      field(
        "Checks",
        h("span", when.length > 0 && ["When ", conditions(when)], " must have ", conditions(must)),
      ),
    ),
    sensors.length > 0 && field("Sensors", sensors.map(({ name }) => name).join(", ")),
  ];
  const measures = [
    effect(own, context.rulings),
    pass_rate === null
      ? measure("Pass rate", "–", skill.ensures.length ? "Not measured" : "It ensures nothing")
      : measure(
          "Pass rate",
          percent(pass_rate),
          `Of ${counted(verified_on, "held-out segment")}`,
          pass_rate,
        ),
    context.uses && use(skill.name, context.uses),
    logs && inLogs(logs),
  ];
  const cited = excerpts.map((excerpt) => evidence(excerpt, skill.name, context));
  return frame(skill.name, title, context, marks, [
    skill.summary && h("p.summary", skill.summary),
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
    name,
    context,
    [],
    h("div.columns", h("div", steps, example), use(name, context.uses)),
  );
}

export function sensorCard({ name, code, milliseconds }, values) {
  const note = "It computes facts for the skills. The viewer never runs it.";
  const time = badge(`about ${milliseconds} ms a move`);
  return card(`Sensor: ${name}`, note, [h("pre.sensor", code), values], time);
}

function frame(name, title, { wanted }, marks, body) {
  const style = { "--own": colourOf(name) };
  return h(
    "article.card.skill-card",
    { class: name === wanted && "wanted", "data-key": name, style },
    h("div.card-head", h("h2", title), h("div.badges", marks)),
    body,
  );
}

function effect({ skill, standing, confidence, elsewhere }, rulings) {
  const { gain, shared_by = 1 } = skill.evidence;
  if (!gain) return measure("Effect on score", "–", "Not measured");
  const estimated = !elsewhere && isEstimated(skill, rulings);
  const tried = ["on trial", "not accepted"].includes(standing);
  const source = elsewhere
    ? "Measured before this run"
    : estimated
      ? "From held-out logs"
      : `Of its last ${tried ? "trial" : "accepted change"}`;
  const shared = shared_by > 1 ? `, shared by ${shared_by} skills` : "";
  return measure(
    estimated ? "Estimated effect" : "Effect on score",
    h("span", { class: toneOf(gain.low, gain.high) }, gainOf(gain)),
    `${source}${shared}. ${spreadAt(gain, confidence).replace(/^no/, "No")}`,
  );
}

function inLogs({ tasks, applied, broken_in_failures: failed, broken_in_successes: succeeded }) {
  const share = (of, kind) => of && `Broken in ${percent(of.mean)} of ${of.n} ${kind}`;
  const notes = [
    `Of the conversations on ${counted(tasks, "unseen task")}`,
    share(failed, "that failed"),
    share(succeeded, "that succeeded"),
  ];
  return (
    applied &&
    measure("Applied in", percent(applied.mean), notes.filter(Boolean).join(". "), applied.mean)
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
  const asAdvice = Object.hasOwn(advised, name) ? advised[name] : 0;
  // In a conversation no skill is ever the active one, and advice is its whole use.
  const share = (own.moves || asAdvice) / (moves || 1);
  const notes = [
    `Of the moves in ${counted(episodes, noun)}${asAdvice && !own.moves ? ", as advice" : ""}`,
    own.checked && `Its contract held in ${plain(own.held)} of ${plain(own.checked)} uses`,
    asAdvice && own.moves && `Shown as advice on ${counted(asAdvice, "other move")}`,
  ];
  return measure("Use", percent(share), notes.filter(Boolean).join(". "), share);
}

/** An excerpt without moves is of an episode that is not in this run, whatever its name. */
function evidence({ citation, moves: played, reward = null }, skill, { batches, run, back }) {
  const address = `${run}/${citation.batch}/${citation.seed}`;
  const found = played?.length !== 0 && locate(batches, address);
  const span = { from: citation.start, to: citation.stop };
  const href = found && link({ view: "replay", a: address, ...span, skill, ...back });
  const title = h("b", `${found ? found.batch.title : citation.batch}, ${moves(citation)}`);
  const earned = reward !== null && h("small", `reward ${plain(reward)}`);
  const what = h("span.played", found ? played?.join(" → ") : "The episode is not here.");
  return h("li", h(href ? "a" : "div", { href }, h("span.cite", title, earned), what));
}
