// A skill's page: what the writer read and concluded, its sensors, and what was measured of it.

import { load } from "data.js";
import { h } from "dom.js";
import { locate } from "episodes.js";
import { counted, percent, plain } from "format.js";
import { badge, card, heading, notice, option, select, table } from "parts.js";
import { go, link } from "route.js";
import { rulingList } from "rulings.js";
import { sensorCard, skillCard } from "skill.js";
import { hasWords, lines } from "text.js";

const FIRST_STUDIES = 6;
const STANDINGS = {
  proven: "It is in the bank, with a measured gain.",
  "on trial": "Its gain has not been established yet.",
  replaced: "A later version has taken its place.",
  retired: "It was in the bank, and has been taken out.",
  "rolled back": "It was accepted, but its round was undone.",
  "not accepted": "It never entered the bank.",
};

export async function story(site, { run, skill, key }) {
  const { chapters, rulings, written, problems } = await load(`skill/${run}/${skill}/story.json`);
  const standing = chapters.findLast(({ card }) => ["proven", "on trial"].includes(card.standing));
  const chapter = chapters.find(({ card }) => card.key === key) ?? standing ?? chapters.at(-1);
  const { card: own, written_in: round, uses, readings } = chapter;
  const writing =
    round !== null &&
    (await load(`writing/${run}/${round}/writing.json`).catch((error) => ({ error })));
  const versions = chapters.map((each) => option(each.card.key, title(each), own.key));
  const menu =
    versions.length > 1 &&
    select("Version", versions.reverse(), (key) => go({ view: "skill", run, skill, key }));
  const context = { batches: site.batches, run, rulings, uses, back: { skill, key: own.key } };
  const node = h(
    "div.stack.story",
    heading(skill, `${origin(chapter)} ${STANDINGS[own.standing]}`, menu),
    problems.map((problem) => notice(problem, "bad")),
    skillCard(own, `Version ${own.skill.version}`, [], context),
    writing?.error
      ? notice(writing.error.message, "bad")
      : writing && told(writing, round, context),
    own.sensors.map((sensor, at) => sensorCard(sensor, values(readings[at], context))),
    rulings.length > 0 &&
      card("What was measured", "Every ruling on it, newest first.", rulingList(rulings)),
    returned(written),
  );
  const progress = ({ runs }) =>
    String([runs[run].summary.rounds.length, !runs[run].summary.tests]);
  return { node, update: (now) => progress(now) === progress(site) };
}

function title({ card: { skill, standing }, round }) {
  const contract = skill.ensures.length ? ", with a contract" : "";
  return `${skill.version}, round ${round}${contract} (${standing})`;
}

function origin({ card: { skill }, round, written_in }) {
  if (!round) return "The run began with this version.";
  if (written_in !== null) return `The writer wrote it in round ${written_in}.`;
  const by = { statistics: "Statistics over the episodes", vae: "The VAE" }[skill.origin];
  return by ? `${by} proposed it, with no writer.` : `This version dates from round ${round}.`;
}

function told({ studies, among, drafts, prompt }, round, context) {
  const count =
    among && `It read ${studies.length} of ${counted(among, "episode")} in round ${round}. `;
  const shown = studies.map((each) => study(each, context));
  const read = [
    shown.slice(0, FIRST_STUDIES),
    shown.length > FIRST_STUDIES &&
      fold(`${shown.length - FIRST_STUDIES} more`, shown.slice(FIRST_STUDIES)),
    fold("The whole prompt", h("pre", prompt)),
  ];
  const concluded = drafts.map(({ checks, words, reply }, at) =>
    h(
      "div.draft",
      checks && [h("h4", "A program checked the draft, and told it"), h("pre", checks)],
      h("h4", at ? "It replied" : "Its first reply"),
      words ? h("blockquote", words) : h("p.note", "It gave changes, and no reasons."),
      at > 0 && reply.trim() === "KEEP" && h("p.note", "That sends the draft to trial unchanged."),
      words !== reply.trim() && fold("The whole reply", h("pre", reply)),
    ),
  );
  return [
    card("What the writer read", count && `${count}Each is shown as the writer saw it.`, read),
    card("What it concluded", "In its own words, about all of the round's changes.", concluded),
  ];
}

const fold = (title, ...content) => h("details", h("summary", title), content);

function study({ title, score, text, is_loss, episode }, { batches, run }) {
  const a = episode && `${run}/${episode.join("/")}`;
  const watch = a && locate(batches, a) && h("a", { href: link({ view: "replay", a }) }, "Watch");
  const rows = text.trim().split("\n");
  const gist = [rows.at(-1), rows[0]].find(hasWords); // The last row of a board says nothing.
  const head = [badge(`scored ${score}`, is_loss ? "bad" : "good"), " ", h("b", title), " ", watch];
  return h("details.study", h("summary", head, h("span.played", gist)), h("pre", lines(text)));
}

function values(readings, { batches, run }) {
  if (!readings)
    return h("p.note", "No saved episode was played with this code, so it has no values to show.");
  const { batch, episodes, moves, values, faults } = readings;
  const rows = values.map(({ fact, of_moves, count, span, commonest }) => [
    h("code", fact),
    of_moves ? "each move" : "the state",
    ...[0, 1, 2].map((at) => span && plain(span[at])),
    commonest.map(([value, times]) => `${value} (${percent(times / count)})`).join(", "),
  ]);
  const columns = [
    { left: "Fact" },
    { left: "Of" },
    "Lowest",
    "Median",
    "Highest",
    { left: "Commonest" },
  ];
  const where = batches.find(({ key }) => key === `${run}/${batch}`)?.title ?? batch;
  return [
    h(
      "h4",
      `Its values over ${counted(moves, "move")} in ${counted(episodes, "episode")} (${where})`,
    ),
    rows.length > 0 && table(columns, rows),
    Object.entries(faults).map(([why, count]) =>
      notice(`It failed at ${counted(count, "move")}: ${why}`, "bad"),
    ),
  ];
}

function returned(byRound) {
  const rows = Object.entries(byRound).flatMap(([round, told]) =>
    told.map(({ status, detail }) => [round, badge(status), h("p.detail", detail)]),
  );
  const columns = ["Round", "Status", "Detail"].map((left) => ({ left }));
  return rows.length > 0 && card("What the writer was told", null, table(columns, rows.reverse()));
}
