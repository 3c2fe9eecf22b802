// Shows the view that the address names, and follows a run that is still being written.

import { bank } from "bank.js";
import { colourOf } from "colours.js";
import { load, sample } from "data.js";
import { fill, h } from "dom.js";
import { batchesOf } from "episodes.js";
import { overview } from "overview.js";
import { badge, notice, option, select } from "parts.js";
import { replay } from "replay.js";
import { go, here, link } from "route.js";

// A view takes the site and the place, and gives its `node`. It may also give `stop`, and
// `update(site)`, which takes in changes to the run and says whether it needs no redrawing.
const VIEWS = { overview, replay, bank };
const POLL_MILLISECONDS = 2000;

const [header, main, footer] = document.querySelectorAll("body > :is(header, main, footer)");
let site, shown, lastFetched, trouble;
let latestRequest = 0;

function place() {
  const { view, run, ...rest } = here();
  const fallback = site.named ? "replay" : "overview";
  const number = Number(run ?? rest.a?.split("/")[0]);
  return {
    ...rest,
    view: Object.hasOwn(VIEWS, view) ? view : fallback,
    run: site.runs[number] ? number : 0,
  };
}

function drawHeader() {
  const { view, run } = place();
  const { summary } = site.runs[run];
  const tab = (name) =>
    h(
      "a",
      { href: link({ view: name, run: run || null }), "aria-current": name === view && "page" },
      name,
    );
  const folders = site.runs.map((each, number) => option(number, each.summary.name, run));
  const choosing = folders.length > 1 && view !== "replay";
  const name = site.runs.map((each) => each.summary.name).join(" and ");
  const state = sample ? badge("Unfinished", "warm") : badge("Unfinished · following", "warm");
  document.title = `${name} · cosplay`;
  fill(
    header,
    h("span.brand", h("i"), "cosplay"),
    h("nav", Object.keys(VIEWS).map(tab)),
    h(
      "div.whose",
      trouble ? badge(trouble, "bad") : !summary.finished && state,
      choosing ? select("Folder", folders, (run) => go({ view, run })) : h("span.name", name),
    ),
  );
}

async function draw() {
  const request = ++latestRequest;
  const now = place();
  shown?.stop?.();
  drawHeader();
  main.ariaBusy = "true";
  let next;
  try {
    next = await VIEWS[now.view](site, now);
  } catch (error) {
    next = { node: notice(error.message, "bad") };
  }
  if (request !== latestRequest) return next.stop?.();
  const focused = document.activeElement.ariaLabel;
  fill(main, (shown = next).node);
  [...main.querySelectorAll("select")].find((menu) => menu.ariaLabel === focused)?.focus();
  main.ariaBusy = "false";
}

async function hasChanged() {
  const fetched = await load("runs.json");
  if (JSON.stringify(fetched) === lastFetched) return false;
  lastFetched = JSON.stringify(fetched);
  site = { ...fetched, batches: batchesOf(fetched.runs) };
  site.runs.flatMap(({ summary }) => summary.skills).forEach(colourOf);
  return true;
}

async function follow() {
  const before = trouble;
  try {
    const changed = !document.hidden && main.ariaBusy !== "true" && (await hasChanged());
    trouble = null;
    if (changed && !shown.update?.(site)) await draw();
    else if (changed || before) drawHeader();
  } catch (error) {
    trouble = error.message;
    drawHeader();
  }
  setTimeout(follow, POLL_MILLISECONDS);
}

try {
  await hasChanged();
  fill(footer, sample?.statement);
  addEventListener("hashchange", () => {
    scrollTo(0, 0);
    draw();
  });
  if (!sample) setTimeout(follow, POLL_MILLISECONDS);
  await draw();
} catch (error) {
  fill(main, notice(error.message, "bad"));
}
