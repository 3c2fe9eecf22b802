// The overview: what was run, how it scored round by round, and what it cost.

import { h } from "dom.js";
import { watchLink } from "episodes.js";
import {
  compact,
  counted,
  figure,
  interval,
  money,
  percent,
  plain,
  signed,
  spread,
  sum,
  toneOf,
} from "format.js";
import { badge, card, downloadButton, empty, notice, table } from "parts.js";
import { picture } from "picture.js";
import { link } from "route.js";
import { rowsOf, tests } from "scores.js";

const KINDS = { evolve: "Co-evolution", eval: "Evaluation", ablate: "Ablation" };

export function overview(site, { run }) {
  const { summary, curves, trends } = site.runs[run];
  const watch = (batch) => watchLink(site.batches, run, batch);
  const waiting = "Nothing has been scored yet. Episodes appear under Replay as they end.";
  const node = h(
    "div.stack",
    heading(summary),
    summary.problems.map((problem) => notice(problem, "bad")),
    h("div.tiles", tiles(summary)),
    !summary.rounds.length && !summary.tests && empty("No results yet", waiting),
    curves.length > 0 && curve(summary, curves, run),
    trends.length > 0 && h("div.trends", trends.map(trend)),
    summary.tests && tests(summary, watch),
    h("div.pair", rounds(summary, run, watch), usage(summary.usage)),
  );
  return { node };
}

function heading({ command, games, rounds }) {
  const [{ agent, model, guard, facts, arm, rounds: planned }] = games;
  const modelled = model !== "none" && !["follower", "random", "first", "greedy"].includes(agent);
  const settings = [
    KINDS[command],
    planned && `${Math.max(rounds.length - 1, 0)} of ${counted(planned, "round")}`,
    agent !== "cosplay" && `agent: ${agent}`,
    modelled ? model : "no model",
    modelled && `guard ${guard}`,
    `${facts} facts`,
    ...arm.map((name) => `arm: ${name}`),
  ];
  const title = h("h1", games.map(({ game }) => game).join(", "));
  return h(
    "div.heading",
    title,
    h(
      "div.badges",
      settings.map((text) => text && badge(text)),
    ),
  );
}

function tiles(summary) {
  const { rounds, usage, batches, skills, games } = summary;
  const tile = (name, value, note) =>
    h("div.card.tile", h("h4", name), h("strong", value), h("p.note", note));
  const best = rounds.findLast((round) => round.kept);
  const rows = summary.tests ? rowsOf(summary.tests) : [];
  const own = summary.command === "eval" ? rows.slice(games.length > 1 ? rows.length : -1) : [];
  const named = (...names) => names.map((name) => rows.find((row) => row.agent === name));
  const tested =
    summary.finished && [...(best ? named("agent after", "follower") : own)].find(Boolean);
  const share = tested?.model ? `. The model made ${percent(tested.model_share)} of moves` : "";
  const priced = usage.filter((role) => role.cost !== null);
  const cost = priced.length
    ? `costing ${money(sum(priced, (role) => role.cost))}`
    : "with no price given";
  return [
    best &&
      tile(
        `Validation: round ${best.round}`,
        figure(best.validation.mean),
        `${spread(best.validation)}${best.round ? `. It began at ${figure(rounds[0].validation.mean)}` : ""}`,
      ),
    tested &&
      tile(
        `Test: ${tested.agent}`,
        figure(tested.mean),
        `${interval(...tested.ci95)}, n=${tested.episodes}${share}`,
      ),
    best && tile("Skills", plain(skills.length), `In bank version ${best.bank}`),
    tile(
      "Episodes saved",
      plain(sum(batches, (batch) => batch.seeds.length)),
      `In ${batches.length} ${batches.length === 1 ? "batch" : "batches"}`,
    ),
    usage.length > 0 &&
      tile(
        "Tokens",
        compact(sum(usage, (role) => role.prompt_tokens + role.reply_tokens)),
        `${counted(
          sum(usage, (role) => role.calls),
          "call",
        )}, ${cost}`,
      ),
  ];
}

function curve(summary, [wide, narrow], run) {
  const lines = summary.tests
    ? "The dashed lines were played on other seeds, the test seeds."
    : "Random, greedy and the follower are tested when the run ends.";
  const note = `Means with 95% intervals, on ${counted(summary.rounds.at(-1).validation.n, "seed")} a round. ${lines}`;
  const charts = [
    h("div.wide", picture(wide, "Score by round")),
    h("div.narrow", picture(narrow, "Score by round")),
  ];
  const saves = ["svg", "png"].map((kind) =>
    downloadButton(kind.toUpperCase(), `curve/${run}/curve.${kind}`),
  );
  return card("Score by round", note, charts, saves);
}

const trend = ({ title, note, picture: source }) =>
  card(
    title,
    note,
    source ? picture(source, title) : h("p.unmeasured", "Nothing held out to measure"),
  );

function rounds({ rounds, sizes }, run, watch) {
  const rows = rounds.map(({ round, validation, change, kept, bank }) => [
    [round, " ", !kept && badge("rolled back", "bad")],
    h("span", { title: spread(validation) }, figure(validation.mean)),
    interval(validation.low, validation.high),
    change &&
      h(
        "span",
        { class: toneOf(change.low, change.high), title: spread(change) },
        signed(change.mean),
      ),
    round in sizes &&
      h("a", { href: link({ view: "bank", run, version: bank }) }, counted(sizes[round], "skill")),
    watch(`${String(round).padStart(3, "0")}-validate`),
  ]);
  const columns = [{ left: "Round" }, "Mean", "95% interval", "Change", "Bank", ""];
  const note = "On validation seeds. A change is paired against the last round that was kept.";
  return rows.length > 0 && card("Rounds", note, table(columns, rows));
}

function usage(roles) {
  const models = [...new Set(roles.map(({ model }) => model))];
  const rows = roles.map(({ role, model, calls, prompt_tokens, reply_tokens, estimated, cost }) => [
    [role, models.length > 1 && h("small", model)],
    plain(calls),
    ...[prompt_tokens, reply_tokens].map((tokens) => (estimated ? "~" : "") + plain(tokens)),
    cost !== null && money(cost),
  ]);
  const columns = [{ left: "Role" }, "Calls", "Prompt", "Reply", "Cost"];
  const note = `By role, over the whole run${models.length === 1 ? `, all to ${models[0]}` : ""}.`;
  return rows.length > 0 && card("Tokens and cost", note, table(columns, rows));
}
