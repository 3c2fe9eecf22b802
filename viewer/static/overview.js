// The overview: what was run, how it scored round by round, and what it cost.

import { h } from "dom.js";
import { watchLink } from "episodes.js";
import { counted, fact, gainOf, interval, meanOf, money, plain, spread, toneOf } from "format.js";
import { badge, card, downloadButton, empty, notice, table } from "parts.js";
import { picture } from "picture.js";
import { link } from "route.js";
import { tests } from "scores.js";
import { tiles } from "tiles.js";

const KINDS = {
  evolve: "Co-evolution",
  eval: "Evaluation",
  ablate: "Ablation",
  learn: "Skill learning",
  mine: "Mined from logs",
};

export function overview(site, { run }) {
  const { summary, curves, trends } = site.runs[run];
  const watch = (batch) => watchLink(site.batches, run, batch);
  const waiting = "Nothing has been scored yet. Episodes appear under Replay as they end.";
  const node = h(
    "div.stack",
    heading(summary, h("h1", summary.games.map(({ game }) => game).join(", "))),
    summary.problems.map((problem) => notice(problem, "bad")),
    h("div.flow", tiles(summary)),
    !summary.rounds.length && !summary.tests && empty("No results yet", waiting),
    curves.length > 0 && curve(summary, curves, run),
    summary.tests && tests(summary, watch),
    h("div.flow", trends.map(trend), rounds(summary, run, watch), usage(summary.usage)),
  );
  return { node };
}

export function heading({ command, games, rounds }, title) {
  const [{ agent, model, writer, guard, facts, options, arm, rounds: planned }] = games;
  const modelled = model !== "none" && !["follower", "random", "first", "greedy"].includes(agent);
  const written = writer && writer !== "none" && command !== "eval";
  const settings = [
    KINDS[command],
    planned && `${rounds.at(-1)?.round ?? 0} of ${counted(planned, "round")}`,
    agent && agent !== "cosplay" && `agent: ${agent}`,
    model && (modelled ? model : written ? "no model plays" : "no model"),
    written && `writer: ${writer}`,
    guard && modelled && `guard ${guard}`,
    facts && `${facts} facts`,
    ...Object.entries(games.length > 1 ? {} : options).map(
      ([name, value]) => `${name}: ${fact(value)}`,
    ),
    ...arm.map((name) => `arm: ${name}`),
  ];
  return h(
    "div.heading",
    title,
    h(
      "div.badges",
      settings.map((text) => text && badge(text)),
    ),
  );
}

function curve(summary, [wide, narrow], run) {
  const lines = summary.tests
    ? "The dashed lines were measured on other seeds."
    : "Random, greedy and the follower are tested when the run ends.";
  const seeds = counted(summary.rounds.findLast((each) => each.validation).validation.n, "seed");
  const note = `Means with 95% intervals, on ${seeds} a round. ${lines}`;
  const charts = [
    h("div.wide", picture(wide, "Score by round")),
    h("div.narrow", picture(narrow, "Score by round")),
  ];
  const saves = ["svg", "png"].map((kind) =>
    downloadButton(kind.toUpperCase(), `curve/${run}/curve.${kind}`),
  );
  return card("Score by round", note, charts, saves);
}

function trend({ title, note, picture: source, instead }) {
  const chart = source ? picture(source, title) : h("p.unmeasured", instead);
  return h("div.trend", { "data-key": title }, card(title, note, chart));
}

function rounds({ command, rounds, sizes, batches }, run, watch) {
  const played = (round, stage) => {
    const start = `${String(round).padStart(3, "0")}-${stage}`;
    return watch(batches.find(({ name }) => name.startsWith(start))?.name);
  };
  const rows = rounds.map(({ round, validation, change, failed, kept, bank }) => [
    [round, " ", !kept && badge("rolled back", "bad")],
    validation && h("span", { title: spread(validation) }, meanOf(validation)),
    validation && interval(validation.low, validation.high),
    failed > 0 && h("span.bad", failed),
    change &&
      h("span", { class: toneOf(change.low, change.high), title: spread(change) }, gainOf(change)),
    round in sizes &&
      h("a", { href: link({ view: "bank", run, version: bank }) }, counted(sizes[round], "skill")),
    command !== "mine" && (played(round, "validate") ?? played(round, "play")),
  ]);
  const columns = [{ left: "Round" }, "Mean", "95% interval", "Failed", "Change", "Bank", ""];
  const note =
    rounds.some(({ validation }) => validation) &&
    "On validation seeds. A change is paired against the last round that was kept.";
  return rows.length > 0 && card("Rounds", note, table(columns, rows));
}

function usage(roles) {
  const models = [...new Set(roles.map(({ model }) => model))];
  const rows = roles.map(
    ({ role, model, calls, prompt_tokens, reply_tokens, estimated_calls, cost }) => [
      [role, models.length > 1 && h("small", model)],
      plain(calls),
      ...[prompt_tokens, reply_tokens].map(
        (tokens) => (estimated_calls ? "~" : "") + plain(tokens),
      ),
      cost !== null && money(cost),
    ],
  );
  const columns = [{ left: "Role" }, "Calls", "Prompt", "Reply", "Cost"];
  const note = `By role, over the whole run${models.length === 1 ? `, all to ${models[0]}` : ""}.`;
  return rows.length > 0 && card("Tokens and cost", note, table(columns, rows));
}
