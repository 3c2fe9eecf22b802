// The changes that were ruled on, with the reasons, and what became of each written skill.

import { h } from "dom.js";
import { counted, gainOf, spreadAt, toneOf } from "format.js";
import { CHANGES } from "lineage.js";
import { badge, card, table } from "parts.js";
import { outline } from "terms.js";

const TONES = { accepted: "good", rejected: "bad", undecided: "warm", "rolled back": "bad" };
const JUDGES = {
  paired: ["paired play", "In paired play, the old and the new bank play the same seeds."],
  shared: [
    "shared trials",
    "In shared trials, the agent plays each case with and without a change.",
  ],
  logs: ["estimated from logs", "A gain from held-out logs is only an estimate."],
};

export function rulings({ rulings, dropped }, named) {
  const list = (wanted) =>
    rulingList(
      rulings.filter((each) => (outcomeOf(each) === "accepted") === wanted),
      named,
    );
  const note = [...new Set(rulings.map(({ ruling }) => JUDGES[ruling.judge][1]))].join(" ");
  const screened =
    dropped > 0 &&
    h(
      "p.note.dropped",
      `Before any trial, screening or a veto ruled out ${counted(dropped, "other candidate")}. `,
      "The run keeps only their digests.",
    );
  return (
    (rulings.length > 0 || dropped > 0) && [
      card("Proposals not accepted", note, [list(false), screened]),
      card("Changes accepted", null, list(true)),
    ]
  );
}

/** Newest first. `named` gives a skill's name as it is to be shown. */
export function rulingList(rulings, named = (name) => name) {
  const items = rulings.map((each) => item(each, named)).reverse();
  return items.length ? h("ul.rulings", items) : h("p.note", "None.");
}

const outcomeOf = ({ ruling, rolled_back }) => (rolled_back ? "rolled back" : ruling.verdict);

function item(explained, named) {
  const { kind, skill, gain, judge, confidence } = explained.ruling;
  const outcome = outcomeOf(explained);
  const companions = explained.companions.map(({ name, kind: own }, at) => [
    at > 0 && ", ",
    named(name),
    own !== kind && ` (${CHANGES[own]})`,
  ]);
  return h(
    "li",
    h("div", badge(outcome, TONES[outcome]), h("p.note", `Round ${explained.round}`)),
    h(
      "div",
      h("p", h("b", named(skill.name)), " ", h("small", `${CHANGES[kind]}, ${JUDGES[judge][0]}`)),
      outline(skill),
      companions.length > 0 && h("p.companions", "Measured together with ", companions, "."),
      h("p.reason", explained.reason),
    ),
    gain.n > 0 &&
      h(
        "div.gain",
        h("b", { class: toneOf(gain.low, gain.high) }, gainOf(gain)),
        h("p.note", spreadAt(gain, confidence)),
      ),
  );
}

export function written(byRound, named) {
  const rows = Object.entries(byRound)
    .reverse()
    .flatMap(([round, skills]) =>
      skills.map(({ name, status, detail }) => [
        round,
        named(name),
        badge(status),
        h("p.detail", detail),
      ]),
    );
  const columns = ["Round", "Skill", "Status", "Detail"].map((left) => ({ left }));
  const note = "What became of each skill that the writer wrote, as the writer was told.";
  return rows.length > 0 && card("Written skills", note, table(columns, rows));
}
