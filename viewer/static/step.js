// What lay behind one move: the skill, its plan and contract, the guard, and the model's calls.

import { swatch } from "colours.js";
import { fill, h } from "dom.js";
import { counted, fact, moves, plain } from "format.js";
import { badge, field, table } from "parts.js";
import { link } from "route.js";

const DECIDERS = {
  model: ["chosen by the model", "accent"],
  guard: ["settled by the guard"],
  forced: ["the only legal move"],
  rule: ["chosen by a rule"],
  random: ["chosen at random"],
  fallback: ["random, after unreadable replies", "bad"],
};
const ENDINGS = {
  done: "its plan was done",
  succeeded: "it had succeeded",
  stalled: "it had stalled",
  aborted: "an abort condition held",
  inapplicable: "it no longer applied",
  outranked: "a higher skill applied",
  rethought: "the intention changed",
  "game-over": "the game ended",
};

export function stepDetails(episode, batch, banked) {
  const node = h("div.details", { role: "group", "aria-label": batch.title });
  const opened = new Set(["moves"]);
  const scrolled = new Map();

  // Only an open part is built, and it stays open from one move to the next.
  function fold(key, title, content) {
    const body = h("div", opened.has(key) && content());
    const ontoggle = ({ target }) => {
      opened[target.open ? "add" : "delete"](key);
      if (target.open && !body.firstChild) fill(body, content());
    };
    const attributes = { open: opened.has(key), ontoggle, "data-key": key };
    return h("details", attributes, h("summary", title), body);
  }

  // A long prompt or a wide menu stays scrolled to where it was being read.
  function replace(...parts) {
    const boxes = () =>
      [...node.querySelectorAll("details[open]")].flatMap((part) =>
        [...part.querySelectorAll("pre, .scroll")].map((box, at) => [part.dataset.key + at, box]),
      );
    for (const [key, box] of boxes()) scrolled.set(key, [box.scrollLeft, box.scrollTop]);
    fill(node, parts);
    for (const [key, box] of boxes()) box.scrollTo(...(scrolled.get(key) ?? [0, 0]));
  }

  function named(skill) {
    const href = banked.includes(skill) && link({ view: "bank", run: batch.run, skill });
    return h("span.skill", swatch(skill), h(href ? "a" : "span", { href }, skill));
  }

  function listed(title, skills = []) {
    const items = skills.map((skill) => h("li", named(skill)));
    return items.length > 0 && field(title, h("ol.retrieved", items));
  }

  function show(number) {
    const step = episode.steps[number];
    if (!step) {
      const ended = h("h3.move", `Ended after ${counted(number, "move")}`);
      const { final_text, feedback, final_facts } = episode;
      const ending = final_text && field("Final text", h("pre", final_text));
      const told = feedback && field("Feedback", h("pre", feedback));
      replace(h("div", ended, ending, told, facts(final_facts)));
      return;
    }
    const { view, choice } = step;
    const segment = episode.segments.find(({ start, stop }) => start <= number && number < stop);
    const offered = choice.offered.length
      ? choice.offered
      : episode.steps[segment?.start]?.choice.offered;
    const reasons = h(
      "div",
      move(step),
      choice.words && field("Said", h("q", choice.words)),
      field("Skill", choice.skill ? named(choice.skill) : h("span.muted", "None")),
      listed("Advice", choice.advice),
      listed("Retrieved", offered),
      choice.intention && field("Intention", choice.intention),
      choice.skill && field("Plan", plan(episode.plans[choice.skill], choice.plan_step)),
      segment && field("Contract", contract(segment)),
      facts(view.facts),
      faults(view.faults),
    );
    const records = h(
      "div.records",
      choice.calls.map((each) => call(each, fold)),
      fold("moves", menuTitle(step), () => menu(step)),
      fold("text", "What the agent saw", () => h("pre", view.text)),
    );
    replace(reasons, records);
  }
  return { node, show };
}

function move({ view, choice, reward }) {
  const earned =
    reward !== 0 &&
    badge(`reward ${reward > 0 ? "+" : ""}${plain(reward)}`, reward > 0 ? "good" : "bad");
  return h(
    "div",
    h("h3.move", view.moves[choice.move].text),
    h("div.badges", badge(...DECIDERS[choice.by]), earned),
  );
}

const plan = (steps, due) =>
  h(
    "ol.plan",
    Array.from(steps ?? [], (text, at) => h("li", { "aria-current": at === due && "step" }, text)),
  );

function contract(segment) {
  const verdict = { true: ["held", "good"], false: ["broken", "bad"], null: ["ensures nothing"] }[
    segment.passed
  ];
  return [
    badge(...verdict),
    h("span.muted", ` over ${moves(segment)}. It ended because ${ENDINGS[segment.ending]}.`),
  ];
}

function facts(values) {
  const each = Object.entries(values).map(([name, v]) => h("code", `${name} `, h("b", fact(v))));
  return each.length > 0 && field("Facts", h("div.badges", each));
}

function faults(bySensor) {
  const each = Object.entries(bySensor).map(([name, why]) => h("p", badge(name, "bad"), ` ${why}`));
  return each.length > 0 && field("Sensor faults", each);
}

function call(
  { role, prompt, reply, readable, cut_off, adapter, prompt_tokens, reply_tokens },
  fold,
) {
  const marks = [
    adapter && badge(adapter),
    !readable && badge("unreadable", "bad"),
    cut_off && badge("cut off", "bad"),
  ];
  const asked = () => [
    prompt.system && [h("h4", "System"), h("pre", prompt.system)],
    h("h4", "User"),
    h("pre", prompt.user),
  ];
  return h(
    "div.call",
    h("div.badges", h("h4", `Reply: ${role}`), marks, h("small", counted(reply_tokens, "token"))),
    h("pre.reply", reply || h("span.muted", "(empty)")),
    fold(`prompt ${role}`, `Prompt, ${counted(prompt_tokens, "token")}`, asked),
  );
}

function menuTitle({ view, choice: { allowed } }) {
  const legal = counted(view.moves.length, "legal move");
  return allowed
    ? `${legal}, of which the guard withheld ${view.moves.length - allowed.length}`
    : legal;
}

function menu({ view, choice }) {
  const names = [...new Set(view.moves.flatMap((each) => Object.keys(each.facts)))];
  const standing = (at) =>
    at === choice.move ? "chosen" : choice.allowed?.includes(at) === false ? "withheld" : "open";
  const rows = view.moves.map(({ text, facts }, at) => ({
    class: standing(at),
    cells: [
      h("span", text),
      ...names.map((name) => Object.hasOwn(facts, name) && fact(facts[name])),
    ],
  }));
  const ordered = ["chosen", "open", "withheld"].flatMap((kind) =>
    rows.filter((row) => row.class === kind),
  );
  return h(
    "div.menu",
    table([{ left: "move" }, ...names.map((name) => name.replaceAll("_", " "))], ordered),
  );
}
