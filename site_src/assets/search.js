// @ts-check
// Two things that the theme's search gets wrong for this site.

/** @param {HTMLElement} search */
export function enhance(search) {
  const field = search.querySelector("input");
  if (!field) return;

  // A dash before a word means "without", so a flag would find nothing.
  field.addEventListener("input", () => {
    const typed = field.value.replace(/(^|\s)--(?=\w)/g, "$1");
    if (typed !== field.value) field.value = typed;
  });

  // Enter opens the page of that very name, and not a longer name that scores higher.
  const openExactMatch = (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "Enter" || event.target !== field) return;
    const name = field.value.trim().toLowerCase();
    const titles = [...search.querySelectorAll(".md-search-result h1")];
    const exact = titles.find((title) => title.textContent?.trim().toLowerCase().split(" (")[0] === name);
    if (!exact) return;
    event.preventDefault();
    event.stopPropagation();
    exact.closest("a")?.click();
  };
  search.addEventListener("keydown", openExactMatch, { capture: true });
}
