import { chart, short } from "./chart.js";
import { byId, counted, html, sleep } from "./dom.js";
import { ask } from "./server.js";

function draw({ curves, latest }) {
  const axis = byId("axis").value;
  byId("progress").textContent = latest
    ? `${counted(latest.iteration, "iteration")} · ${counted(latest.env_steps, "step")} · ${counted(Math.round(latest.seconds), "second")}`
    : "Nothing has been logged yet.";
  const figures = curves.map((curve) => {
    const points = curve.values.map((y, i) => [curve[axis][i], y]);
    return html(
      "figure",
      {},
      html("figcaption", {}, curve.name, html("span", {}, short(curve.latest))),
      chart(points, { width: 280, height: 130, xEnd: latest[axis] }),
    );
  });
  byId("curves").replaceChildren(...figures);
}

export async function followCurves() {
  let shown;
  byId("axis").onchange = () => shown && draw(shown);
  for (; ; await sleep(2000)) {
    if (document.hidden && shown) continue;
    try {
      const answer = await ask("curves");
      if (JSON.stringify(answer) !== JSON.stringify(shown)) draw((shown = answer));
    } catch (error) {
      shown = undefined;
      byId("progress").textContent = error.message;
    }
  }
}
