// Numbers and conditions in words.

const written = (value, options) =>
  value === null ? "n/a" : value.toLocaleString("en", options).replace("-", "−");

/** As in traces/text.py: two significant digits, and enough to tell an interval's ends apart. */
function decimals(value, [low, high]) {
  const width = low === null || high === null ? 0 : high - low;
  const size = Math.max(Math.abs(value), width);
  const places = [
    Math.abs(value) >= 10 ? 1 : 2,
    size > 0 ? 1 - Math.floor(Math.log10(size)) : 0,
    width > 0 ? -Math.floor(Math.log10(width)) : 0,
  ];
  return Math.min(Math.max(...places), 12);
}

export function figure(value, bounds = [null, null], signDisplay = "negative") {
  const digits = decimals(value, bounds);
  return written(value, {
    minimumFractionDigits: digits,
    maximumFractionDigits: digits,
    signDisplay,
  });
}

export const signed = (value, bounds) => figure(value, bounds, "exceptZero");

export const plain = (value) => written(value, { maximumFractionDigits: 2 });

export const compact = (value) =>
  written(value, { notation: "compact", maximumSignificantDigits: 3 });

export const percent = (share) =>
  written(share, { style: "percent", maximumFractionDigits: share < 0.01 || share > 0.99 ? 1 : 0 });

export const money = (cost) => cost.toFixed(Math.max(decimals(cost, [null, null]), 2));

export const interval = (low, high) =>
  low === null || high === null
    ? "no interval"
    : [low, high].map((end) => figure(end, [low, high])).join(" to ");

export const spread = ({ low, high, n }) => `${interval(low, high)}, n=${n}`;

/** As `spread`, with the interval's level if that is known. */
export const spreadAt = (estimate, confidence) =>
  (confidence && estimate.low !== null ? `${percent(confidence)} interval ` : "") + spread(estimate);

export const counted = (count, noun) => `${plain(count)} ${noun}${count === 1 ? "" : "s"}`;

export const fact = (value) =>
  typeof value === "number" ? String(+value.toPrecision(12)) : String(value);

/** Steps count from 0 in the files, and moves from 1 on the page. */
export const moves = ({ start, stop }) =>
  stop - start > 1 ? `moves ${start + 1} to ${stop}` : `move ${start + 1}`;

/** Whether an interval lies clear of zero, and on which side. */
export const toneOf = (low, high) => (low > 0 ? "good" : high < 0 ? "bad" : null);

export const sum = (items, part) => items.reduce((total, item) => total + part(item), 0);
