import { byId } from "./dom.js";

export async function ask(route, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${route}`, body ? post : {}).catch(() => {
    throw new Error("The server does not answer. Start muzero-jax serve again, and reload.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

export function showProblem(message) {
  byId("problem").textContent = message ?? "";
  byId("problem").hidden = !message;
}

// Moves on to the run's newest checkpoint, and describes it.
export async function newestAgent() {
  const run = await ask("agent", {});
  document.title = `${run.name} · muzero-jax`;
  byId("name").textContent = run.name;
  const komi = typeof run.komi === "number" ? `, komi ${run.komi}` : "";
  byId("about").textContent = run.mode ? `${run.task}${komi} · the agent of iteration ${run.iteration}` : "";
  return run;
}
