// The tab owns its game. The server is sent all the moves each time, and remembers nothing.

import { showBoard } from "./board.js";
import { byId, html, sleep } from "./dom.js";
import { showSearch, showValues } from "./search.js";
import { ask, newestAgent, showProblem } from "./server.js";

const SELF_PLAY_PAUSE = 350;

export function play(run) {
  const [first, second] = run.sides;
  const sides = [["0", first], ["1", second], ["01", "both"], ["", "neither"]];
  byId("side").append(...sides.map(([value, name]) => html("option", { value }, name)));
  byId("value-title").textContent = `Value for ${first}, by move`;

  const key = `${run.task} ${run.name}`;
  const saved = JSON.parse(sessionStorage.getItem(key)) ?? {};
  byId("side").value = saved.side ?? "0";
  if (run.strengths.includes(saved.simulations)) byId("strength").value = saved.simulations;
  let { moves = [], values = [] } = saved; // values are [moves played, value for the first mover]
  let { iteration } = run;
  let position, mark;
  let paused = false;
  let latest = 0; // numbers the user's commands, so that an answer to an earlier one is dropped

  const strength = () => Number(byId("strength").value);
  const human = (side) => byId("side").value.includes(side);
  const save = () =>
    sessionStorage.setItem(key, JSON.stringify({ moves, values, side: byId("side").value, simulations: strength() }));

  function command(steps) {
    const number = ++latest;
    const current = async (promise) => {
      const answer = await promise;
      return number === latest ? answer : new Promise(() => {});
    };
    showProblem(null);
    steps(current).catch((error) => number === latest && showProblem(error.message));
  }

  function status() {
    const { outcome, diagram } = position;
    if (outcome === 0) return "Draw";
    if (outcome !== null) {
      const winner = outcome > 0 ? 0 : 1;
      const who = byId("side").value.length !== 1 ? "" : human(winner) ? ": you" : ": the agent";
      return `${run.sides[winner]} wins${who}`;
    }
    const name = run.sides[diagram.turn];
    return human(diagram.turn) ? `Your move as ${name}` : paused ? "Paused" : `${name} is thinking…`;
  }

  function show(next) {
    position = next;
    moves = next.moves;
    values = values.filter(([played]) => played <= moves.length);
    save();
    const { diagram, names, outcome } = position;
    const mine = outcome === null && human(diagram.turn);
    const flipped = byId("side").value === "1" && ["chess", "shogi"].includes(diagram.style);
    mark = showBoard(diagram, flipped, mine ? (action) => goTo([...next.moves, action]) : null);
    byId("status").textContent = status();
    byId("undo").disabled = !moves.length || (moves.length === 1 && byId("side").value === "1");
    byId("hint").disabled = !mine;
    byId("pause").hidden = byId("side").value !== "";
    byId("pause").textContent = paused ? "Resume" : "Pause";
    const pair = (i) => html("span", {}, `${i / 2 + 1}.`, ...names.slice(i, i + 2).map((name) => html("b", {}, ` ${name}`)));
    byId("record").replaceChildren(...names.flatMap((_, i) => (i % 2 ? [] : [pair(i)])));
    byId("record").scrollTop = byId("record").scrollHeight;
    showValues(outcome === null ? values : [...values, [moves.length, outcome]], Math.max(moves.length, 8), [-1, 1]);
  }

  // Searches the position shown, and gives the one after the agent's choice.
  async function think(current, isHint) {
    const { diagram, moves: before } = position;
    const answer = await current(ask("move", { moves, simulations: strength(), iteration }));
    const { thought } = answer;
    values = [...values.filter(([played]) => played < moves.length), [moves.length, diagram.turn ? -thought.value : thought.value]];
    const marked = (move) => ({
      ...diagram.moves.find(({ action }) => action === move.action),
      share: thought.simulations ? move.visits / thought.simulations : move.prior,
    });
    const resting = isHint ? thought.moves.slice(0, 6).map(marked).filter(({ share }) => share >= 0.01) : [];
    const shownAt = isHint ? position : answer.position;
    const point = (move) => position === shownAt && mark(move ? [marked(move)] : resting);
    const namesAfter = async (path) => {
      const there = await ask("position", { moves: [...before, ...path] });
      return new Map(there.diagram.moves.map(({ action, name }) => [action, name]));
    };
    showSearch(thought, `${run.sides[diagram.turn]}'s move ${Math.floor(before.length / 2) + 1}`, namesAfter, point);
    show(shownAt);
    point(null);
  }

  async function settle(current, wanted) {
    show(await current(ask("position", { moves: wanted })));
    while (position.outcome === null && !human(position.diagram.turn) && !paused) {
      await think(current, false);
      if (!human(position.diagram.turn)) await current(sleep(SELF_PLAY_PAUSE));
    }
  }

  const goTo = (wanted) => command((current) => settle(current, wanted));

  byId("hint").onclick = () => command((current) => think(current, true));
  byId("undo").onclick = () => {
    paused = byId("side").value === "";
    const back = byId("side").value.length === 1 && human(position.diagram.turn) ? 2 : 1;
    showSearch(null);
    goTo(moves.slice(0, -back));
  };
  byId("pause").onclick = () => {
    paused = !paused;
    goTo(moves);
  };
  byId("side").onchange = () => {
    paused = false;
    goTo(moves);
  };
  byId("strength").onchange = save;
  byId("new").onclick = () =>
    command(async (current) => {
      ({ iteration } = await current(newestAgent()));
      [values, paused] = [[], false];
      showSearch(null);
      await settle(current, []);
    });
  goTo(moves);
}
