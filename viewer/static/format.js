// Numbers and conditions in words.

const written = (value, options) =>
  value === null ? "n/a" : value.toLocaleString("en", options).replace("-", "−");

export function figure(value, signDisplay = "negative") {
  const digits = Math.abs(value) >= 10 ? 1 : 2;
  return written(value, {
    minimumFractionDigits: digits,
    maximumFractionDigits: digits,
    signDisplay,
  });
}

export const signed = (value) => figure(value, "exceptZero");

export const plain = (value) => written(value, { maximumFractionDigits: 2 });

export const compact = (value) =>
  written(value, { notation: "compact", maximumSignificantDigits: 3 });

export const percent = (share) =>
  written(share, { style: "percent", maximumFractionDigits: share < 0.01 || share > 0.99 ? 1 : 0 });

export const money = (cost) => cost.toFixed(cost >= 0.1 ? 2 : 4);

export const interval = (low, high) =>
  low === null || high === null ? "no interval" : `${figure(low)} to ${figure(high)}`;

export const spread = ({ low, high, n }) => `${interval(low, high)}, n=${n}`;

export const counted = (count, noun) => `${plain(count)} ${noun}${count === 1 ? "" : "s"}`;

export const fact = (value) =>
  typeof value === "number" ? String(+value.toPrecision(12)) : String(value);

/** Steps count from 0 in the files, and moves from 1 on the page. */
export const moves = ({ start, stop }) =>
  stop - start > 1 ? `moves ${start + 1} to ${stop}` : `move ${start + 1}`;

/** Whether an interval lies clear of zero, and on which side. */
export const toneOf = (low, high) => (low > 0 ? "good" : high < 0 ? "bad" : null);

export const sum = (items, part) => items.reduce((total, item) => total + part(item), 0);
