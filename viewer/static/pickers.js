// The menus that choose an episode, and another agent to watch on the same seed.

import { h } from "dom.js";
import { locate, othersOnSeed } from "episodes.js";
import { plain } from "format.js";
import { option, select } from "parts.js";
import { go } from "route.js";

export function pickers(batches, a, b) {
  const first = locate(batches, a);
  const second = b && locate(batches, b);
  if (!first) return [];

  const watch = (key, wanted, besideKey) => {
    const batch = batches.find((each) => each.key === key);
    const seed = batch.seeds.includes(wanted) ? wanted : batch.seeds[0];
    const other = othersOnSeed(batches, { batch, seed }).find((each) => each.key === besideKey);
    go({ view: "replay", a: `${key}/${seed}`, b: other && `${other.key}/${seed}` });
  };
  const { key, seeds, scores } = first.batch;
  const besideKey = second?.batch.key;
  const others = [...new Set([...othersOnSeed(batches, first), second?.batch])].filter(Boolean);
  const seed = (each) =>
    option(each, each in scores ? `${each} · scored ${plain(scores[each])}` : each, first.seed);
  const alone = option(
    "",
    others.length ? "Nobody" : "Nobody else played this seed",
    besideKey ?? "",
  );
  return [
    select("Episodes", grouped(batches, key), (picked) => watch(picked, first.seed, besideKey)),
    select("Seed", seeds.map(seed), (picked) => watch(key, Number(picked), besideKey)),
    select("Beside", [alone, grouped(others, besideKey)], (picked) =>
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
