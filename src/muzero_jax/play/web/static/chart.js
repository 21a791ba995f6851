import { svg } from "./dom.js";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });
export const short = (x) =>
  (x !== 0 && Math.abs(x) < 0.001 ? x.toExponential(1) : compact.format(x)).replace(/^-/, "−");

// Round numbers that span low to high.
function ticks(low, high, count, least = 0) {
  if (high - low <= 1e-9 * Math.abs(high)) [low, high] = [low - 1, high + 1];
  const rough = Math.max((high - low) / count, least);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

// A line through [x, y] points that reads out the one under the pointer. The axes cover at least
// `xEnd` and `yRange`.
export function chart(points, { width, height, xEnd = 1, yRange = [], filled = false }) {
  const [left, right, top, bottom] = [42, width - 12, 8, height - 20];
  const ys = [...points.map(([, y]) => y), ...yRange];
  const levels = ticks(Math.min(...ys), Math.max(...ys), 3);
  const last = Math.max(xEnd, ...points.map(([x]) => x)) || 1; // an offline run takes no steps
  const across = (x) => left + (x / last) * (right - left);
  const up = (y) => bottom - ((y - levels[0]) / (levels.at(-1) - levels[0])) * (bottom - top);
  const path = points.map(([x, y]) => `${across(x)},${up(y)}`).join(" ");

  const picture = svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}` });
  for (const y of levels) {
    picture.append(
      svg("line", { x1: left, x2: right, y1: up(y), y2: up(y) }),
      svg("text", { x: left - 6, y: up(y) + 4, "text-anchor": "end" }, short(y)),
    );
  }
  for (const x of ticks(0, last, width / 70, 1).filter((x) => x <= last)) {
    picture.append(svg("text", { x: across(x), y: height - 4, "text-anchor": "middle" }, short(x)));
  }
  if (!points.length) return picture;
  if (filled) {
    const ends = [points.at(-1), points[0]].map(([x]) => `${across(x)},${up(0)}`);
    picture.append(svg("polygon", { points: [path, ...ends].join(" ") }));
  }
  const dot = ([x, y], r) => svg("circle", { cx: across(x), cy: up(y), r });
  const reading = svg("g");
  picture.append(svg("polyline", { points: path }), ...(points.length <= 40 ? points.map((p) => dot(p, 2.4)) : []), reading);
  picture.onpointerleave = () => reading.replaceChildren();
  picture.onpointermove = (event) => {
    const at = (event.offsetX * width) / picture.clientWidth;
    const distance = ([x]) => Math.abs(across(x) - at);
    const near = points.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    const place = { class: "reading", x: right, y: top + 11, "text-anchor": "end" };
    reading.replaceChildren(dot(near, 4), svg("text", place, `${short(near[1])} at ${short(near[0])}`));
  };
  return picture;
}
