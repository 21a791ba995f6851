import { chart } from "./chart.js";
import { byId, counted, html, percent, signed } from "./dom.js";
import { showProblem } from "./server.js";

const OPEN_DEPTH = 2;

function bar(kind, share) {
  const element = html("div", { class: `bar ${kind}` });
  element.style.width = `${100 * share}%`;
  return element;
}

// Its children are named and made when it is first opened.
function branch(edge, path, tree, namesAfter) {
  const below = tree[edge.node] ?? [];
  const facts = `${counted(edge.visits, "visit")} · Q ${signed(edge.q)} · prior ${percent(edge.prior)}`;
  const name = html("b", {}, edge.name ?? "illegal move");
  const details = html("details", {}, html("summary", below.length ? {} : { class: "leaf" }, name, html("span", {}, facts)));
  async function unfold() {
    const here = [...path, edge.action];
    // A learned model does not know the rules, and may plan on through moves that do not exist.
    const names = edge.name === undefined ? new Map() : await namesAfter(here);
    const branches = below.map((child) => branch({ ...child, name: names.get(child.action) }, here, tree, namesAfter));
    details.append(...branches);
    if (here.length < OPEN_DEPTH) branches[0]?.setAttribute("open", "");
  }
  details.addEventListener("toggle", () => unfold().catch((error) => showProblem(error.message)), { once: true });
  return details;
}

// `namesAfter` maps actions to names at the end of a path through the tree. `point` is told which
// move the pointer is over, or null.
export function showSearch(thought, subject, namesAfter, point = () => {}) {
  byId("search").hidden = !thought;
  if (!thought) {
    byId("summary").textContent = "It appears with the agent's next move.";
    return;
  }
  const effort = thought.simulations ? counted(thought.simulations, "simulation") : "the network alone";
  byId("summary").textContent =
    `${subject} · value ${signed(thought.value)} · ${effort} in ${Math.ceil(1000 * thought.seconds)} ms`;

  const total = thought.moves.reduce((sum, move) => sum + move.visits, 0) || 1;
  const widest = Math.max(...thought.moves.flatMap((move) => [move.prior, move.visits / total]));
  const rows = thought.moves.map((move) =>
    html(
      "tr",
      {
        class: move === thought.moves[0] ? "chosen" : "",
        onpointerenter: () => point(move),
        onpointerleave: () => point(null),
      },
      html("td", {}, move.name),
      html("td", {}, bar("prior", move.prior / widest), bar("visits", move.visits / total / widest)),
      html("td", {}, percent(move.prior)),
      html("td", {}, move.visits),
      html("td", {}, move.q === null ? "–" : signed(move.q)),
    ),
  );
  byId("candidates").replaceChildren(...rows);
  byId("line").replaceChildren(...thought.line.map((name) => html("span", {}, name)));
  const tried = thought.moves.filter((move) => move.visits);
  byId("share").textContent = tried.length ? "Prior" : "Policy";
  byId("line-title").textContent = tried.length ? "Principal variation" : "Choice";
  byId("table").hidden = !rows.length;
  byId("search").classList.toggle("treeless", !tried.length);
  byId("tree").replaceChildren(...tried.map((move) => branch(move, [], thought.tree, namesAfter)));
  byId("tree").firstChild?.setAttribute("open", "");
}

export function showValues(points, xEnd, yRange) {
  const width = byId("values").clientWidth;
  byId("values").replaceChildren(chart(points, { width, height: 104, xEnd, yRange, filled: true }));
}
