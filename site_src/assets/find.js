// @ts-check
// What the field Find matches. People write band gap, band-gap and bandgap, and superconductor for superconducting.
const ENDING = /(?<=.{5})(?:ivity|icity|ity|ors?|ing|ism|ics?|s)$/;
const SHORT = 2; // letters: so few are in many words by accident, so they must begin one

/** @param {string} text */
export const words = (text) => text.normalize("NFKC").toLowerCase().match(/[\p{L}\p{N}+]+/gu) ?? [];

/**
 * Whether a text, which is its `words` with spaces between them, has every term of the query.
 * @param {string} query
 * @returns {(text: string) => boolean}
 */
export function finder(query) {
  const terms = query.split(/\s+/).map((term) => words(term).join("").replace(ENDING, ""));
  const patterns = terms.map((term) => {
    const letters = [...term].map((letter) => letter.replace("+", "\\+"));
    const beginsWord = `(?:^| )${letters.join(letters.length > SHORT ? " ?" : "")}`;
    return new RegExp(letters.length > SHORT ? `${beginsWord}|${letters.join("")}` : beginsWord);
  });
  return (text) => patterns.every((pattern) => pattern.test(text));
}
