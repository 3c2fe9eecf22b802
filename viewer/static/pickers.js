// The menus that choose an episode, and another agent to watch on the same seed.

import { h } from "dom.js";
import { locate, rivalsOf } from "episodes.js";
import { plain } from "format.js";
import { option, select } from "parts.js";
import { go } from "route.js";

export function pickers(batches, a, b) {
  const first = locate(batches, a);
  const second = b && locate(batches, b);
  if (!first) return [];

  const watch = (key, wanted, rivalKey) => {
    const batch = batches.find((each) => each.key === key);
    const seed = batch.seeds.includes(wanted) ? wanted : batch.seeds[0];
    const rival = rivalsOf(batches, { batch, seed }).find((each) => each.key === rivalKey);
    go({ view: "replay", a: `${key}/${seed}`, b: rival && `${rival.key}/${seed}` });
  };
  const { key, seeds, scores } = first.batch;
  const rivalKey = second?.batch.key;
  const rivals = [...new Set([...rivalsOf(batches, first), second?.batch])].filter(Boolean);
  const seed = (each) =>
    option(each, each in scores ? `${each} · scored ${plain(scores[each])}` : each, first.seed);
  const alone = option(
    "",
    rivals.length ? "Nobody" : "Nobody else played this seed",
    rivalKey ?? "",
  );
  return [
    select("Episodes", grouped(batches, key), (picked) => watch(picked, first.seed, rivalKey)),
    select("Seed", seeds.map(seed), (picked) => watch(key, Number(picked), rivalKey)),
    select("Beside", [alone, grouped(rivals, rivalKey)], (picked) =>
      watch(key, first.seed, picked),
    ),
  ];
}

function grouped(batches, chosen) {
  return [...Map.groupBy(batches, (batch) => batch.group)].map(([label, own]) =>
    h(
      "optgroup",
      { label },
      own.map((batch) => option(batch.key, batch.title, chosen)),
    ),
  );
}
