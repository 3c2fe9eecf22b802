// Which episodes can be watched. An address is "RUN/BATCH/SEED", where RUN counts the folders.

import { isKept } from "data.js";
import { h } from "dom.js";
import { link } from "route.js";

/** The batches of every folder, with only the seeds that are at hand. */
export function batchesOf(runs) {
  const batches = runs.flatMap(({ summary }, run) =>
    summary.batches.map((batch) => ({
      ...batch,
      run,
      key: `${run}/${batch.name}`,
      title: [runs.length > 1 && summary.name, summary.games.length > 1 && batch.game, batch.title]
        .filter(Boolean)
        .join(": "),
      game: summary.games.length === 1 ? summary.games[0].game : batch.game,
      seeds: batch.seeds.filter((seed) => isKept(`${run}/${batch.name}/${seed}`)),
    })),
  );
  return batches.filter((batch) => batch.seeds.length);
}

export function locate(batches, address) {
  const cut = address.lastIndexOf("/");
  const batch = batches.find(({ key }) => key === address.slice(0, cut));
  const seed = Number(address.slice(cut + 1));
  return batch?.seeds.includes(seed) ? { batch, seed, address } : null;
}

/** The other batches that played this seed of this game. */
export const othersOnSeed = (batches, { batch, seed }) =>
  batches.filter(
    (other) => other !== batch && other.game === batch.game && other.seeds.includes(seed),
  );

/** The episodes that the site opens on or, if it has none to suggest, one agent alone. */
export function opening({ runs, opening: [a, b], batches }) {
  if (a && [a, b ?? a].every((address) => locate(batches, address))) return { a, b };
  const best = `0/${runs[0].summary.featured.at(-1)}`;
  const batch = batches.find(({ key }) => key === best) ?? batches[0];
  return { a: `${batch.key}/${batch.seeds[0]}` };
}

export function watchLink(batches, run, name) {
  const batch = batches.find(({ key }) => key === `${run}/${name}`);
  return (
    batch &&
    h("a", { href: link({ view: "replay", a: `${batch.key}/${batch.seeds[0]}` }) }, "Watch")
  );
}
