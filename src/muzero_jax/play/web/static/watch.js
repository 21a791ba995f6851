// Each tab watches an episode of its own, which moves on only when the tab asks.

import { byId, counted, html, sleep } from "./dom.js";
import { showSearch, showValues } from "./search.js";
import { ask, newestAgent, showProblem } from "./server.js";

const MOST_POINTS = 600;

export function watch(run) {
  byId("value-title").textContent = "Value, by step";
  byId("new").textContent = "New episode";
  const screen = html("img", { alt: `${run.task}, as the agent plays it` });
  screen.onload = () => screen.classList.toggle("coarse", screen.naturalWidth < 300);
  let episode, values, iteration;
  let [seed, running, stepWanted, newWanted] = [0, true, false, true];

  function show(answer) {
    episode = answer;
    if (episode.picture) screen.src = episode.picture;
    const shown = episode.picture ? screen : html("p", {}, episode.problem);
    if (byId("board").firstChild !== shown) byId("board").replaceChildren(shown);
    const score = episode.score.toLocaleString("en", { maximumFractionDigits: 2 });
    byId("status").textContent = `${episode.over ? "Final return" : "Return"} ${score} after ${counted(episode.steps, "step")}`;
    if (episode.thought) {
      values.push([episode.steps - 1, episode.thought.value]);
      showSearch(episode.thought, `Step ${episode.steps}`, () => new Map(answer.names));
    }
    const stride = Math.ceil(values.length / MOST_POINTS);
    showValues(values.filter((_, i) => i % stride === 0), 20, [0]);
  }

  function showControls() {
    byId("pause").textContent = running ? "Pause" : "Resume";
    byId("pause").disabled = byId("step").disabled = !episode || episode.over;
  }

  async function tick() {
    if (newWanted) {
      [newWanted, values] = [false, []];
      ({ iteration } = await newestAgent());
      show(await ask("episode", { seed: seed++, replaces: episode?.token }));
    } else if (episode && !episode.over && (stepWanted || (running && !document.hidden))) {
      stepWanted = false;
      show(await ask("step", { token: episode.token, simulations: Number(byId("strength").value), iteration }));
    }
  }

  byId("pause").onclick = () => (running = !running);
  byId("step").onclick = () => ([running, stepWanted] = [false, true]);
  byId("new").onclick = () => {
    showProblem(null);
    [running, newWanted] = [true, true];
  };
  (async () => {
    for (;;) {
      const pace = sleep(1000 / Number(byId("speed").value));
      await tick().catch((error) => {
        running = false;
        showProblem(error.message);
      });
      showControls();
      await pace;
    }
  })();
}
