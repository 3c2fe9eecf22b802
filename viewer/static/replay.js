// The replay: one episode, or two on one clock.

import { load, sample } from "data.js";
import { fill, h } from "dom.js";
import { locate, opening } from "episodes.js";
import { moves } from "format.js";
import { pane } from "pane.js";
import { downloadButton, empty, notice } from "parts.js";
import { pickers } from "pickers.js";
import { playback } from "playback.js";
import { bookmark, link } from "route.js";
import { totalsOf } from "timeline.js";

const SETTLE_MILLISECONDS = 300;

export async function replay(site, place) {
  if (!site.batches.length)
    return { node: empty("No episodes yet", "They appear here as they end.") };
  const remember = bookmark();
  const { a, b } = place.a ? place : opening(site);
  const chosen = [a, b].filter(Boolean).map((address) => locate(site.batches, address));
  if (chosen.includes(null)) {
    const others = h("a", { href: link({ view: "replay" }) }, "Watch another.");
    return {
      node: notice([`That episode is not in this ${sample ? "file" : "run"}. `, others], "bad"),
    };
  }
  const loading = chosen.map(({ address }) =>
    load(`episode/${address}/replay.json`).catch((error) => ({ error })),
  );
  const replays = await Promise.all(loading);
  const length = Math.max(...replays.map(({ episode }) => episode?.steps.length ?? 0));
  const totals = replays.flatMap(({ episode }) => totalsOf(episode?.steps ?? []));
  const range = [Math.min(...totals), Math.max(...totals)];
  const cited = place.skill && { start: Number(place.from), stop: Number(place.to) };
  const controls = { seek: (step) => clock.seek(step), pause: () => clock.pause() };
  const panes = replays.map((each, at) =>
    pane(each, chosen[at], { length, range, cited, site, ...controls }),
  );

  let settling;
  const clock = playback(length, Number(place.step ?? place.from) || 0, (step) => {
    panes.forEach((each) => each.show(step));
    clearTimeout(settling);
    settling = setTimeout(remember, SETTLE_MILLISECONDS, { ...place, run: null, a, b, step });
  });

  const menus = h("div.pickers", pickers(site.batches, a, b));
  const gif =
    !sample && downloadButton("GIF", `episode/${[a, b].filter(Boolean).join("/")}/replay.gif`);
  const back =
    cited &&
    h(
      "a",
      { href: link({ view: "bank", run: place.run, version: place.version, skill: place.skill }) },
      place.skill,
    );
  const node = h(
    "div.stack",
    h("div.toolbar", menus, gif),
    cited && notice(["Evidence for ", back, `: ${moves(cited)}, framed on the timeline.`]),
    clock.node,
    h(
      "div.panes",
      { class: b ? "two" : "one" },
      panes.map((each) => each.node),
    ),
  );
  const update = ({ batches }) => {
    // Replacing a menu would close it under the pointer.
    if (!menus.contains(document.activeElement)) fill(menus, pickers(batches, a, b));
    return true;
  };
  const stop = () => {
    clock.stop();
    clearTimeout(settling);
  };
  return { node, update, stop };
}
