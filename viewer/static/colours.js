// A skill keeps one colour in every view.

import { h } from "dom.js";

const COUNT = Number(getComputedStyle(document.documentElement).getPropertyValue("--skills"));
const places = new Map();

export function colourOf(skill) {
  if (!places.has(skill)) places.set(skill, places.size);
  return `var(--skill-${places.get(skill) % COUNT})`;
}

export const swatch = (skill) => h("i.swatch", { style: { background: colourOf(skill) } });
