// The overview: what was run, how it scored round by round, and what it cost.

import { h } from "dom.js";
import { watchLink } from "episodes.js";
import { counted, figure, interval, money, plain, signed, spread, toneOf } from "format.js";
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
    heading(summary),
    summary.problems.map((problem) => notice(problem, "bad")),
    h("div.flow", tiles(summary)),
    !summary.rounds.length && !summary.tests && empty("No results yet", waiting),
    curves.length > 0 && curve(summary, curves, run),
    summary.tests && tests(summary, watch),
    h("div.flow", trends.map(trend), rounds(summary, run, watch), usage(summary.usage)),
  );
  return { node };
}

function heading({ command, games, rounds }) {
  const [{ agent, model, guard, facts, arm, rounds: planned }] = games;
  const modelled = model !== "none" && !["follower", "random", "first", "greedy"].includes(agent);
  const settings = [
    KINDS[command],
    planned && `${Math.max(rounds.length - 1, 0)} of ${counted(planned, "round")}`,
    agent && agent !== "cosplay" && `agent: ${agent}`,
    model && (modelled ? model : "no model"),
    guard && modelled && `guard ${guard}`,
    facts && `${facts} facts`,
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

function trend({ title, note, picture: source }) {
  const chart = source ? picture(source, title) : h("p.unmeasured", "Nothing held out to measure");
  return h("div.trend", card(title, note, chart));
}

function rounds({ command, rounds, sizes }, run, watch) {
  const played = (round, stage) => watch(`${String(round).padStart(3, "0")}-${stage}`);
  const rows = rounds.map(({ round, validation, change, kept, bank }) => [
    [round, " ", !kept && badge("rolled back", "bad")],
    validation &&
      h(
        "span",
        { title: spread(validation) },
        figure(validation.mean, [validation.low, validation.high]),
      ),
    validation && interval(validation.low, validation.high),
    change &&
      h(
        "span",
        { class: toneOf(change.low, change.high), title: spread(change) },
        signed(change.mean, [change.low, change.high]),
      ),
    round in sizes &&
      h("a", { href: link({ view: "bank", run, version: bank }) }, counted(sizes[round], "skill")),
    command !== "mine" && (played(round, "validate") ?? played(round, "play")),
  ]);
  const columns = [{ left: "Round" }, "Mean", "95% interval", "Change", "Bank", ""];
  const note =
    rounds.some(({ validation }) => validation) &&
    "On validation seeds. A change is paired against the last round that was kept.";
  return rows.length > 0 && card("Rounds", note, table(columns, rows));
}

function usage(roles) {
  const models = [...new Set(roles.map(({ model }) => model))];
  const rows = roles.map(({ role, model, calls, prompt_tokens, reply_tokens, estimated_calls, cost }) => [
    [role, models.length > 1 && h("small", model)],
    plain(calls),
    ...[prompt_tokens, reply_tokens].map((tokens) => (estimated_calls ? "~" : "") + plain(tokens)),
    cost !== null && money(cost),
  ]);
  const columns = [{ left: "Role" }, "Calls", "Prompt", "Reply", "Cost"];
  const note = `By role, over the whole run${models.length === 1 ? `, all to ${models[0]}` : ""}.`;
  return rows.length > 0 && card("Tokens and cost", note, table(columns, rows));
}
