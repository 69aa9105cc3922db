// A leaderboard: a listing whose charts and breakdowns follow its filters.
import { boardFigures } from "./board-charts.js";
import { chart } from "./charts.js";
import { api, asQuery } from "./common.js";
import { periodicTable } from "./elements.js";
import { enhance as listing } from "./listing.js";
import { figure as plotted } from "./plots.js";

/** One plot of several rows' receipts, laid over the frame that the first row gives it. */
async function overlay(key, first, rows, index, colours) {
  const plotOf = async (row) => (await api(`${key}/${row.id}`)).receipt.findings.plots[index];
  const [frame, ...plots] = await Promise.all([first, ...rows].map(plotOf));
  return plotted(frame, plots.map((plot, place) => ({ name: rows[place].name, plot })).filter((row) => row.plot), colours);
}

export function enhance(board) {
  let shown = new Set();
  const redraws = [...board.querySelectorAll("[data-chart], [data-overlay]")].map((figure) =>
    chart(figure, async (colours) => {
      const data = await api(board.dataset.board);
      const ranked = data.rows.filter((row) => row.rank && shown.has(row.id));
      if (figure.dataset.overlay) return overlay(board.dataset.board, data.rows[0], ranked.slice(0, 5), figure.dataset.overlay, colours);
      const headline = data.metrics.find((metric) => metric.id === data.headline);
      return boardFigures[figure.dataset.chart](ranked, headline, colours, figure.clientWidth, data.findings);
    }),
  );

  const elements = board.querySelector("[data-elements]");
  const showElement = elements && periodicTable(elements, board.dataset.board, board.querySelector("[name=element]"));

  listing(board, (ids, state) => {
    showElement?.(state.element);
    shown = ids;
    board.classList.toggle("mb-brief", !state.all);
    for (const line of board.querySelectorAll("[data-of]")) line.hidden = !ids.has(line.dataset.of);
    for (const link of document.querySelectorAll(".mb-versions a")) link.search = asQuery(state);
    redraws.forEach((redraw) => redraw());
  });
}
