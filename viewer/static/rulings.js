// The changes that were put to the gate, with its reasons.

import { h } from "dom.js";
import { counted, percent, signed, spread, toneOf } from "format.js";
import { CHANGES } from "lineage.js";
import { badge, card } from "parts.js";
import { gist } from "terms.js";

const TONES = { accepted: "good", rejected: "bad", undecided: "warm", "rolled back": "bad" };

export function rulings({ rulings, dropped }, confidence) {
  const newest = rulings.toReversed();
  const list = (wanted) => {
    const own = newest.filter(({ verdict }) => (verdict === "accepted") === wanted);
    return own.length ? h("ul.rulings", own.map(ruling)) : h("p.note", "None.");
  };
  const note = `Old and new bank played the same seeds. Gains have ${percent(confidence)} intervals.`;
  const screened =
    dropped > 0 &&
    h(
      "p.note.dropped",
      `Before the gate, screening or a veto ruled out ${counted(dropped, "other candidate")}. `,
      "The run keeps only their digests.",
    );
  return (
    (rulings.length > 0 || dropped > 0) && [
      card("Proposals not accepted", note, [list(false), screened]),
      card("Changes accepted", null, list(true)),
    ]
  );
}

function ruling({ round, kind, skill, verdict, gain, reason }) {
  return h(
    "li",
    h("div", badge(verdict, TONES[verdict]), h("p.note", `Round ${round}`)),
    h(
      "div",
      h("p", h("b", skill.name), " ", h("small", CHANGES[kind])),
      gist(skill),
      h("p.reason", reason),
    ),
    h(
      "div.gain",
      h("b", { class: toneOf(gain.low, gain.high) }, signed(gain.mean)),
      h("p.note", spread(gain)),
    ),
  );
}
