// Sorting and filtering the tables of a page. Each row is a tbody, and the address holds the state.
import { collator, element, followAddress, remember } from "./common.js";
import { finder, words } from "./find.js";

const FIRST_ROWS = 100; // of a board's table; laying out a thousand takes half a second
const TESTS = {
  is: (fact, wanted) => fact.split("\n").includes(wanted),
  from: (fact, wanted) => fact !== "" && Number(fact) >= Number(wanted),
  to: (fact, wanted) => fact !== "" && Number(fact) <= Number(wanted),
  none: () => true,
};

function valueOf(cell) {
  if ("value" in cell.dataset) return cell.dataset.value === "" ? null : Number(cell.dataset.value);
  return (cell.querySelector("a") ?? cell).textContent.trim() || null;
}

function readTable(table) {
  const headings = [...table.tHead.rows[0].cells];
  const rows = [...table.tBodies].map((body) => {
    const values = [...body.rows[0].cells].map(valueOf);
    const names = [...body.rows[0].querySelectorAll(":is(th, td:not([data-value])) > a:first-child")].map((link) => link.textContent);
    return { body, values, text: words([...names, body.dataset.id, body.dataset.words].join(" ")).join(" ") };
  });
  const more = element("button", { type: "button" });
  table.closest(".mb-scroll").after(element("p", { className: "mb-more" }, more));
  return { table, headings, rows, more };
}

/** Best first, unless reversed. Rows without a value go last either way, and equal rows keep their order. */
function sort({ table, headings, rows }, state) {
  const column = headings.findIndex((heading) => heading.dataset.key === state.sort);
  headings.forEach((heading) => heading.removeAttribute("aria-sort"));
  table.querySelectorAll(".mb-sorted").forEach((cell) => cell.classList.remove("mb-sorted"));
  const ordered = [...rows];
  if (column >= 0) {
    const sign = (headings[column].dataset.better === "lower") === !state.reverse ? 1 : -1;
    headings[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    for (const cell of [headings[column], ...rows.map((row) => row.body.rows[0].cells[column])]) cell.classList.add("mb-sorted");
    ordered.sort((first, second) => {
      const [a, b] = [first.values[column], second.values[column]];
      if (a === null || b === null) return (a === null) - (b === null);
      return sign * (typeof a === "string" ? collator.compare(a, b) : a - b);
    });
  }
  table.append(...ordered.map((row) => row.body));
}

/** Show the rows with these ids, up to `most` of them. */
function reveal({ table, more }, ids, most) {
  let count = 0;
  for (const body of [...table.tBodies]) body.hidden = !ids.has(body.dataset.id) || ++count > most;
  more.parentElement.hidden = count <= most;
  more.textContent = `Show all ${count.toLocaleString("en")} rows`;
}

const passes = ({ body }, { name, dataset }, wanted) => !wanted || name === "find" || TESTS[dataset.test ?? "is"](body.dataset[name], wanted);

/** `onChange` is given the ids of the rows that pass the filters, and the state. */
export function enhance(view, onChange = () => {}) {
  const form = view.querySelector("form");
  if (!form) return;
  const controls = [...form.querySelectorAll("[name]")];
  const tables = [...view.querySelectorAll("table:has(th[data-key])")].map(readTable);
  const rows = tables.flatMap((table) => table.rows);
  const state = { sort: "", reverse: "" };
  let most = view.dataset.listing === "boards" ? Infinity : FIRST_ROWS;
  let wasTyping = false; // whether typing made the last step of history, so that one step back undoes a whole word

  function filter() {
    const chosen = new FormData(form);
    for (const { name } of controls) state[name] = chosen.get(name) ?? "";
    const isFound = finder(state.find);
    const kept = rows.filter((row) => isFound(row.text) && controls.every((control) => passes(row, control, state[control.name])));
    const shown = new Set(kept.map((row) => row.body.dataset.id));
    form.querySelector("output").textContent = `${shown.size} of ${rows.length} ${view.dataset.listing ?? "rows"}`;
    tables.forEach((table) => reveal(table, shown, most));
    onChange(shown, state);
  }

  function resort(key, reverse) {
    if (key === state.sort && reverse === state.reverse) return;
    Object.assign(state, { sort: key, reverse });
    tables.forEach((table) => sort(table, state));
  }

  for (const heading of tables.flatMap((table) => table.headings).filter((heading) => heading.dataset.key)) {
    const onclick = () => {
      resort(heading.dataset.key, state.sort === heading.dataset.key && !state.reverse ? "1" : "");
      filter();
      remember(state);
      wasTyping = false;
    };
    heading.prepend(element("button", { type: "button", onclick }, heading.firstElementChild));
  }
  for (const { more } of tables) {
    more.onclick = () => {
      most = Infinity;
      filter();
    };
  }
  form.addEventListener("input", (event) => {
    const isTyping = event.target.name === "find";
    filter();
    remember(state, { isStep: !(isTyping && wasTyping) });
    wasTyping = isTyping;
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  form.hidden = false;
  followAddress((query) => {
    wasTyping = false;
    for (const control of controls) {
      const wanted = query.get(control.name) ?? "";
      if (control.type === "checkbox") control.checked = wanted === "1";
      else control.value = wanted;
      if (control.selectedIndex < 0 && rows.some((row) => passes(row, control, wanted))) control.add(new Option(wanted, wanted, false, true));
      if (control.selectedIndex < 0) control.selectedIndex = 0;
      if (wanted) control.parentElement.hidden = false; // a filter that acts must be seen
    }
    resort(query.get("sort") ?? "", query.get("reverse") ?? "");
    filter();
  });
}
