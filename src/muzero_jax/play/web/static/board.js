// Draws a diagram (see play/diagram.py), and turns clicks into its moves. It knows no rules.

import { byId, html, percent, svg } from "./dom.js";

const HEX_ROW = 86.6;

// Where things lie. A spot is a cell's number, or a side and a letter for a piece in hand.
function layout({ style, rows, columns, hands }, flipped) {
  const hex = style === "hex";
  const width = 100 * columns + (hex ? 50 * (rows - 1) : 0);
  const height = hex ? HEX_ROW * (rows - 1) + 100 : 100 * rows;
  const standY = (side) => ((side === 0) !== flipped ? height + 65 : -115);
  const centre = (spot) => {
    if (typeof spot === "string") {
      const side = Number(spot[0]);
      return [70 + 125 * hands[side].findIndex(({ piece }) => piece.letter === spot.slice(1)), standY(side)];
    }
    const index = flipped ? rows * columns - 1 - spot : spot;
    const [row, column] = [Math.floor(index / columns), index % columns];
    return hex ? [100 * column + 50 * row + 50, HEX_ROW * row + 50] : [100 * column + 50, 100 * row + 50];
  };
  return { width, height, centre, standY };
}

const square = ([x, y], attributes) => svg("rect", { x: x - 50, y: y - 50, width: 100, height: 100, ...attributes });
const circle = ([cx, cy], r, kind) => svg("circle", { cx, cy, r, class: kind });
const text = ([x, y], content, attributes = {}) => svg("text", { x, y, ...attributes }, content);

function hexagon([x, y], attributes) {
  const corners = [[0, -58], [50, -29], [50, 29], [0, 58], [-50, 29], [-50, -29]];
  return svg("polygon", { points: corners.map(([dx, dy]) => `${x + dx},${y + dy}`).join(" "), ...attributes });
}

function ground({ style, rows, columns, cells, stars, hands }, { width, height, centre, standY }) {
  const centres = cells.map((_, cell) => centre(cell));
  const parts = [svg("rect", { class: "ground", width, height, rx: style === "connect_four" ? 18 : 0 })];
  const rule = (d) => parts.push(svg("path", { class: "rule", d }));
  if (style === "connect_four") {
    parts.push(...centres.map((at) => circle(at, 41, "hole")));
  } else if (style === "chess") {
    const dark = centres.filter((_, cell) => (cell + Math.floor(cell / columns)) % 2);
    parts.push(...dark.map((at) => square(at, { class: "dark" })));
  } else if (style === "hex") {
    const [a, b, c, d] = [0, columns - 1, cells.length - columns, cells.length - 1].map(centre);
    const edge = (side, from, to, dx, dy) =>
      svg("path", { class: `edge side${side}`, d: `M${from}L${to}`, transform: `translate(${dx} ${dy})` });
    parts.push(edge(0, a, b, 0, -62), edge(0, c, d, 0, 62), edge(1, a, c, -54, 31), edge(1, b, d, 54, -31));
    parts.push(...centres.map((at) => hexagon(at, { class: "rule" })));
  } else {
    const inset = style === "go" ? 50 : 0;
    const skip = style === "tic_tac_toe" ? 100 : 0;
    for (let x = inset + skip; x <= width - skip; x += 100) rule(`M${x} ${inset}V${height - inset}`);
    for (let y = inset + skip; y <= height - skip; y += 100) rule(`M${inset} ${y}H${width - inset}`);
  }
  const stands = hands.map((_, side) => svg("rect", { class: "stand", y: standY(side) - 52, width, height: 104, rx: 12 }));
  return [...parts, ...stars.map((cell) => circle(centre(cell), 9, "star")), ...stands];
}

function labels({ style, columns, row_names, column_names }, { width, height, centre }, size) {
  const look = { class: "label", "font-size": size };
  const above = style === "shogi" || style === "hex";
  const gap = size + (style === "hex" ? 26 : 0);
  return [
    ...column_names.map((name, column) => text([centre(column)[0], above ? -gap : height + gap], name, look)),
    ...row_names.map((name, row) => {
      const [x, y] = centre(row * columns);
      return text([style === "shogi" ? width + gap : style === "hex" ? x - 70 - gap : -gap, y], name, look);
    }),
  ];
}

function piece(style, { side, symbol, letter }, [x, y], flipped) {
  const kind = `piece side${side}`;
  if (style === "chess") return text([x, y], `${symbol}\uFE0E`, { class: kind }); // not as an emoji
  if (style === "tic_tac_toe") {
    return side ? circle([x, y], 26, kind) : svg("path", { class: kind, d: `M${x - 24} ${y - 24}l48 48m0-48l-48 48` });
  }
  if (style !== "shogi") return circle([x, y], style === "go" ? 47 : 41, `${kind} disc`);
  const turn = (side === 1) !== flipped ? 180 : 0;
  return svg(
    "g",
    { class: kind + (letter[0] === "+" ? " promoted" : ""), transform: `translate(${x} ${y}) rotate(${turn})` },
    svg("polygon", { points: "0,-46 30,-34 40,44 -40,44 -30,-34" }),
    text([0, -9], symbol, { lang: "ja" }),
    // The letter stays upright, and serves where there is no Japanese font.
    text([0, 29], letter, { class: "letter", transform: `rotate(${turn} 0 29)` }),
  );
}

// Shows the position. `move` is called with an action, and is null when it is not the user's turn.
export function showBoard(diagram, flipped, move, picked = null) {
  const { style, cells, hands, turn } = diagram;
  const moves = move ? diagram.moves : [];
  const buttons = diagram.moves.filter((option) => !option.targets.length).map((option) => {
    const button = html("button", { onclick: () => move(option.action) }, option.name);
    button.disabled = !move;
    return button;
  });
  byId("buttons").replaceChildren(...buttons);
  if (!cells.length) {
    byId("board").replaceChildren(html("p", {}, "This game has no drawn board. Its moves are pgx's action numbers."));
    return () => {};
  }

  const sourceOf = ({ source }) => (typeof source === "string" ? `${turn}${source}` : source);
  const reaching = (spot) => moves.filter((option) => sourceOf(option) === picked && option.targets.includes(spot));
  const sources = new Set(moves.map(sourceOf));
  function click(spot) {
    const options = reaching(spot);
    if (options.length === 1) return move(options[0].action);
    if (!options.length) return showBoard(diagram, flipped, move, sources.has(spot) && spot !== picked ? spot : null);
    const choices = options.map((option) => html("button", { onclick: () => move(option.action) }, option.choice));
    byId("board").querySelector(".choices")?.remove();
    byId("board").append(html("div", { class: "choices" }, ...choices));
    choices[0].focus();
  }

  const place = layout(diagram, flipped);
  const { width, height, centre } = place;
  const held = hands.flatMap((hand, side) => hand.map((entry) => ({ ...entry, spot: `${side}${entry.piece.letter}` })));
  const spots = [...cells.keys(), ...held.map(({ spot }) => spot)].map((spot, index) => {
    const live = sources.has(spot) || reaching(spot).length > 0;
    const aim = (on) => spots[reaching(spot)[0]?.targets[0] ?? index].classList.toggle("aimed", on);
    const keys = {
      tabindex: 0,
      role: "button",
      "aria-label": reaching(spot)[0]?.name ?? "pick up",
      onkeydown: (event) => event.key === "Enter" && click(spot),
      onpointerenter: () => aim(true),
      onpointerleave: () => aim(false),
    };
    const attributes = { class: live ? "spot live" : "spot", "data-spot": spot, onclick: () => click(spot) };
    return (style === "hex" ? hexagon : square)(centre(spot), live ? { ...attributes, ...keys } : attributes);
  });
  const squares = ["chess", "shogi", "tic_tac_toe"].includes(style);
  const targets = picked !== null || style === "othello" ? [...cells.keys()].filter((cell) => reaching(cell).length) : [];

  const size = Math.max(width, height) / 42;
  const [side, top] = [style === "hex" ? 110 : 2 * size, hands.length ? 170 : style === "hex" ? 90 : size];
  const box = [-side, -top, width + 2 * side, height + top + (hands.length ? 120 : 2 * size)];
  const picture = svg(
    "svg",
    { class: style, viewBox: box.join(" ") },
    ...ground(diagram, place),
    ...labels(diagram, place, size),
    ...(squares ? diagram.last : []).map((cell) => square(centre(cell), { class: "mark last" })),
    ...(picked === null ? [] : [square(centre(picked), { class: "mark picked" })]),
    ...spots,
    ...cells.flatMap((content, cell) => (content ? [piece(style, content, centre(cell), flipped)] : [])),
    ...held.flatMap(({ piece: content, count, spot }) => {
      const [x, y] = centre(spot);
      return [piece(style, content, [x, y], flipped), text([x + 58, y + 26], count > 1 ? count : "", { class: "count" })];
    }),
    ...(squares ? [] : diagram.last).map((cell) => circle(centre(cell), 11, "mark dot")),
    ...targets.map((cell) => circle(centre(cell), 14, "mark target")),
    svg("g", { class: "overlay" }),
  );
  byId("board").replaceChildren(picture);

  // Marks some moves, each with its share of the search.
  return (marks) => {
    const shapes = marks.filter(({ targets }) => targets.length).toReversed().map((mark) => {
      const to = centre(mark.targets[0]);
      const from = typeof mark.source === "number" ? centre(mark.source) : to;
      return svg(
        "g",
        { opacity: 0.5 + (0.45 * mark.share) / marks[0].share || 1 },
        svg("line", { x1: from[0], y1: from[1], x2: to[0], y2: to[1], "stroke-width": 14 }),
        circle(to, 36, ""),
        text(to, percent(mark.share).replace("%", "")),
      );
    });
    byId("board").querySelector(".overlay").replaceChildren(...shapes);
  };
}
