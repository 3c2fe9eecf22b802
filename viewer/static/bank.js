// The bank: a card for each skill and sensor, and every change that was ruled on.

import { load } from "data.js";
import { h } from "dom.js";
import { counted } from "format.js";
import { badge, card, empty, option, select } from "parts.js";
import { go } from "route.js";
import { rulings, written } from "rulings.js";
import { usedSkillCard, skillCard } from "skill.js";

export async function bank(site, place) {
  const { summary } = site.runs[place.run];
  const node = await (summary.learns ? bankVersion : skillsInUse)(site, summary, place);
  // The card is not in the page until this view has been returned.
  setTimeout(() => node.querySelector(".wanted")?.scrollIntoView({ block: "start" }));
  const progress = ({ rounds, tests, batches }) => String([rounds.length, !tests, !batches.length]);
  return { node, update: ({ runs }) => progress(runs[place.run].summary) === progress(summary) };
}

const heading = (title, note, menu) =>
  h("div.toolbar", h("div.heading", h("h1", title), h("p.note", note)), menu);

async function bankVersion({ batches }, { rounds, games }, { run, version: asked, skill: wanted }) {
  const best = rounds.at(-1)?.bank ?? 0;
  const version = rounds[asked] ? Number(asked) : best;
  const page = await load(`bank/${run}/${version}/bank.json`);
  const confidence = games[0].confidence;
  const versions = rounds.map(({ round, kept }) =>
    option(
      round,
      `After round ${round}${round === best ? " (best)" : kept ? "" : " (rolled back)"}`,
      version,
    ),
  );
  const menu =
    versions.length > 0 &&
    select("Version", versions, (version) => go({ view: "bank", run, version }));
  const context = { batches, run, version, wanted, confidence, ...page };
  return h(
    "div.stack",
    heading(
      counted(page.skills.length, "skill"),
      `Bank version ${version}, highest priority first.`,
      menu,
    ),
    page.about && h("p.summary", page.about),
    page.skills.map((history, at) => skillCard(history, at + 1, context)),
    !page.skills.length &&
      empty("The bank is empty", "No skill had been accepted by this round."),
    page.sensors.map(sensorCard),
    written(page.written),
    rulings(page, confidence),
  );
}

function sensorCard({ name, code, milliseconds }) {
  const note = "It computes facts for the skills. The viewer never runs it.";
  const time = badge(`about ${milliseconds} ms a move`);
  return card(`Sensor: ${name}`, note, h("pre.sensor", code), time);
}

/** An eval keeps no bank, but its episodes log the plans that they followed. */
async function skillsInUse({ batches }, summary, { run, batch: asked }) {
  const own = summary.batches;
  if (!own.length) return empty("No episodes yet", "The skills that they use will appear here.");
  const batch = own.some(({ name }) => name === asked) ? asked : summary.featured.at(-1);
  const uses = await load(`uses/${run}/${batch}/uses.json`);
  const names = Object.keys(uses.skills);
  const options = own.map(({ name, title, game }) =>
    option(name, game ? `${game}: ${title}` : title, batch),
  );
  const note =
    "This folder keeps no bank. For contracts and lineage, view the run that learned the skills.";
  const menu = select("Episodes", options, (batch) => go({ view: "bank", run, batch }));
  return h(
    "div.stack",
    heading(`${counted(names.length, "skill")} in use`, note, menu),
    names.map((name) => usedSkillCard(name, { batches, run, uses })),
    !names.length &&
      empty("No skills", "This agent took up no skill in the episodes that were counted."),
  );
}
