// One episode: its board, its timeline and what lay behind the move.

import { fill, h } from "dom.js";
import { fact, plain } from "format.js";
import { notice } from "parts.js";
import { animator } from "picture.js";
import { stepDetails } from "step.js";
import { timeline, totalsOf } from "timeline.js";

const shapeOf = ({ width, height }) => (width < 0.8 * height ? "tall" : width > 600 && "broad");

export function pane({ episode, animation, undrawn, error }, { batch, seed }, shared) {
  const seat = episode?.seat && episode.seat !== "player" ? ` · ${episode.seat}` : "";
  const title = h("div", h("h2", batch.title), h("p.note", `Seed ${seed}${seat}`));
  const failure =
    error?.message ?? (episode.error && `This episode failed, and has no score. ${episode.error}`);
  if (failure)
    return { node: h("section.card.pane.failed", title, notice(failure, "bad")), show() {} };

  const { steps } = episode;
  const board = animation ? animator(animation, "The board") : textBoard(episode);
  const strip = timeline(episode, shared);
  const details = stepDetails(episode, batch, shared.site.runs[batch.run].summary.skills);
  // The next move would replace what is being pressed, and the click would be lost.
  details.node.addEventListener("pointerdown", shared.pause);
  const totals = totalsOf(steps);
  const score = h("div.score");
  const node = h(
    "section.card.pane",
    { class: animation && shapeOf(animation) },
    h("div.pane-head", title, score),
    strip.node,
    h("div.board", board.node, undrawn && h("p.note", `Shown as its logged text. ${undrawn}`)),
    details.node,
  );

  function show(wanted) {
    const step = Math.min(wanted, steps.length);
    const [name, value] =
      step < steps.length ? ["Reward so far", totals[step]] : ["Final score", episode.score];
    fill(score, h("strong", plain(value)), h("p.note", name));
    [board, strip, details].forEach((part) => part.show(step));
  }
  return { node, show };
}

function textBoard({ steps, final_text, final_facts }) {
  const node = h("pre.typed");
  const listed = (facts) =>
    Object.entries(facts)
      .map(([name, value]) => `${name}: ${fact(value)}`)
      .join("\n");
  const text = (view) =>
    view ? view.text || listed(view.facts) : `The end.\n\n${final_text || listed(final_facts)}`;
  return { node, show: (step) => fill(node, text(steps[step]?.view)) };
}
