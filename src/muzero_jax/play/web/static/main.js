import { followCurves } from "./curves.js";
import { byId, counted, html, sleep } from "./dom.js";
import { play } from "./game.js";
import { newestAgent, showProblem } from "./server.js";
import { watch } from "./watch.js";

async function start() {
  let run = await newestAgent();
  while (!run.mode) {
    showProblem(run.problem);
    if (!run.waiting) return;
    await sleep(3000);
    run = await newestAgent();
  }
  showProblem(null);
  for (const part of document.querySelectorAll("[data-mode]")) part.hidden = part.dataset.mode !== run.mode;
  for (const count of run.strengths) {
    byId("strength").append(html("option", { value: count }, count ? counted(count, "simulation") : "network alone"));
  }
  byId("strength").value = run.simulations;
  byId("stage").hidden = false;
  (run.mode === "game" ? play : watch)(run);
}

followCurves();
start().catch((error) => showProblem(error.message));
