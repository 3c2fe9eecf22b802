// Draws the plain shapes of envs/shapes.py as SVG. Boards and charts are both made of them.

import { fill, s } from "dom.js";

const paint = (colour) => (colour ? (colour[0] === "#" ? colour : `var(--${colour})`) : "none");

const ELEMENTS = {
  box: ({ x, y, width, height, radius }) => s("rect", { x, y, width, height, rx: radius }),
  disc: ({ x, y, radius, tip }) => s("circle", { cx: x, cy: y, r: radius }, tip && s("title", tip)),
  polygon: ({ points }) => s("polygon", { points: points.join(" ") }),
  line: ({ points, dash }) =>
    s("polyline", { points: points.join(" "), "stroke-dasharray": dash || null }),
  label: ({ x, y, text, size, anchor, bold }) =>
    s(
      "text",
      { x, y, dy: "0.35em", "font-size": size, "text-anchor": anchor, "font-weight": bold && 600 },
      text,
    ),
};

function drawn(shape) {
  const element = ELEMENTS[shape.kind](shape);
  element.style.fill = paint(shape.fill);
  if (shape.stroke)
    Object.assign(element.style, { stroke: paint(shape.stroke), strokeWidth: shape.weight });
  return element;
}

const canvas = ({ width, height }, label) =>
  s("svg.picture", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label });

export const picture = (source, label) => fill(canvas(source, label), source.shapes.map(drawn));

export function animator(animation, label) {
  const node = canvas(animation, label);
  const made = [];
  const element = (index) => (made[index] ??= drawn(animation.shapes[index]));
  return { node, show: (frame) => fill(node, animation.frames[frame].map(element)) };
}
