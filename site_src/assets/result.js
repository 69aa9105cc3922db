// The plots of one row on a method's page, from the summaries that scoring/plots.py puts in its receipt.
import { cellViewer } from "./cell.js";
import { chart } from "./charts.js";
import { api, element, whenVisible } from "./common.js";
import { figure as plotted } from "./plots.js";

export function enhance(card) {
  const findings = async () => (await api(card.dataset.row)).receipt.findings;
  for (const figure of card.querySelectorAll("[data-plot]")) {
    chart(figure, async (colours) => {
      const plot = (await findings()).plots[figure.dataset.plot];
      return plotted(plot, [{ name: "This method", plot }], colours);
    });
  }

  const viewer = card.querySelector("[data-viewer]");
  const formulas = [...card.querySelectorAll("[data-cell]")];
  if (!formulas.length) return;
  const draw = cellViewer(viewer);
  let chosen = formulas[0];

  async function show() {
    const { verdicts } = await findings();
    const verdict = verdicts[chosen.closest("table").dataset.run][chosen.dataset.cell];
    viewer.querySelector("figcaption span").textContent = `${verdict.formula} (${verdict.id})`;
    draw(verdict.cell);
  }

  whenVisible(viewer, show);
  for (const formula of formulas) {
    const onclick = () => {
      chosen = formula;
      show();
      viewer.scrollIntoView({ block: "center" });
    };
    formula.append(element("button", { type: "button", onclick }, ...formula.childNodes));
  }
}
