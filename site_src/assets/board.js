// Sorting and filtering a leaderboard. The address holds the state.
import { boardFigures } from "./board-charts.js";
import { chart } from "./charts.js";
import { api, element, remember } from "./common.js";
import { figure as plotted } from "./plots.js";

const FILTERS = ["q", "type", "training", "level", "heldout", "all"];
const FIRST_ROWS = 100; // of a table; laying out a thousand takes half a second
const collator = new Intl.Collator("en", { numeric: true });

function readTable(table) {
  const headings = [...table.tHead.rows[0].cells];
  const rows = [...table.tBodies].map((body) => {
    const name = body.querySelector(".mb-name a").textContent;
    const values = [...body.rows[0].cells].map((cell) => {
      if (!("value" in cell.dataset)) return cell.matches(".mb-name") ? name : cell.textContent;
      return cell.dataset.value === "" ? null : Number(cell.dataset.value);
    });
    return { body, values, text: `${name} ${body.dataset.id}`.toLowerCase() };
  });
  const more = element("button", { type: "button" });
  table.closest(".mb-scroll").after(element("p", { className: "mb-more" }, more));
  return { table, headings, rows, more };
}

/** Best first, unless reversed. Rows without a value go last either way, and equal rows keep their rank order. */
function sort({ table, headings, rows }, state) {
  const column = headings.findIndex((heading) => heading.dataset.key === state.sort);
  headings.forEach((heading) => heading.removeAttribute("aria-sort"));
  const ordered = [...rows];
  if (column >= 0) {
    const sign = (headings[column].dataset.better === "lower") === !state.reverse ? 1 : -1;
    headings[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    ordered.sort((first, second) => {
      const [a, b] = [first.values[column], second.values[column]];
      if (a === null || b === null) return (a === null) - (b === null);
      return sign * (typeof a === "string" ? collator.compare(a, b) : a - b);
    });
  }
  table.append(...ordered.map((row) => row.body));
}

/** Show the rows with these ids: the first of them, until the visitor asks for all. */
function reveal({ table, more }, ids, isWhole) {
  let count = 0;
  for (const body of [...table.tBodies]) body.hidden = !ids.has(body.dataset.id) || (++count > FIRST_ROWS && !isWhole);
  more.parentElement.hidden = isWhole || count <= FIRST_ROWS;
  more.textContent = `Show all ${count.toLocaleString("en")} rows`;
}

function passes({ body, text }, state) {
  return (
    state.q.toLowerCase().split(/\s+/).every((word) => text.includes(word)) &&
    (!state.type || body.dataset.type === state.type) &&
    (!state.training || body.dataset.training === state.training) &&
    (!state.level || body.dataset.level === state.level) &&
    (!state.heldout || "heldOut" in body.dataset)
  );
}

/** One plot of several rows' receipts, laid over the frame that the first row gives it. */
async function overlay(key, first, rows, index, colours) {
  const plotOf = async (row) => (await api(`${key}/${row.id}`)).receipt.findings.plots[index];
  const [frame, ...plots] = await Promise.all([first, ...rows].map(plotOf));
  return plotted(frame, plots.map((plot, place) => ({ name: rows[place].name, plot })).filter((row) => row.plot), colours);
}

export function enhance(board) {
  const form = board.querySelector("form");
  if (!form) return;
  const query = new URLSearchParams(location.search);
  const state = { sort: query.get("sort") ?? "", reverse: query.get("reverse") ?? "" };
  const tables = [...board.querySelectorAll("table")].map(readTable);
  const rows = tables.flatMap((table) => table.rows);
  let shown = new Set();
  let isWhole = false;

  const redraws = [...board.querySelectorAll("[data-chart], [data-overlay]")].map((figure) =>
    chart(figure, async (colours) => {
      const data = await api(board.dataset.board);
      const ranked = data.rows.filter((row) => row.rank && shown.has(row.id));
      if (figure.dataset.overlay) return overlay(board.dataset.board, data.rows[0], ranked.slice(0, 5), figure.dataset.overlay, colours);
      const headline = data.metrics.find((metric) => metric.id === data.headline);
      return boardFigures[figure.dataset.chart](ranked, headline, colours, figure.clientWidth);
    }),
  );

  function publish() {
    tables.forEach((table) => reveal(table, shown, isWhole));
    remember(state);
    for (const link of document.querySelectorAll(".mb-versions a")) link.search = location.search;
  }

  function filter() {
    const chosen = new FormData(form);
    for (const name of FILTERS) state[name] = chosen.get(name) ?? "";
    board.classList.toggle("mb-brief", !state.all);
    shown = new Set(rows.filter((row) => passes(row, state)).map((row) => row.body.dataset.id));
    form.querySelector("output").textContent = `${shown.size} of ${rows.length} rows`;
    publish();
    redraws.forEach((redraw) => redraw());
  }

  for (const heading of tables.flatMap((table) => table.headings)) {
    const onclick = () => {
      state.reverse = state.sort === heading.dataset.key && !state.reverse ? "1" : "";
      state.sort = heading.dataset.key;
      tables.forEach((table) => sort(table, state));
      publish();
    };
    heading.append(element("button", { type: "button", onclick }, ...heading.childNodes));
  }
  for (const { more } of tables) {
    more.onclick = () => {
      isWhole = true;
      publish();
    };
  }
  for (const name of FILTERS) {
    const control = form.elements[name];
    if (control.type === "checkbox") control.checked = query.get(name) === "1";
    else control.value = query.get(name) ?? "";
    if (control.selectedIndex < 0 || control.parentElement.hidden) control.selectedIndex = 0;
  }
  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.hidden = false;
  if (state.sort) tables.forEach((table) => sort(table, state));
  filter();
}
