const answers = new Map();

/** A JSON file, fetched once. Its address is relative to this script, so any sub-path works. */
export function fetched(path) {
  if (!answers.has(path)) {
    const answer = fetch(new URL(path, import.meta.url)).then((response) => {
      if (!response.ok) throw new Error(`${path}: HTTP ${response.status}`);
      return response.json();
    });
    answer.catch(() => answers.delete(path));
    answers.set(path, answer);
  }
  return answers.get(path);
}

export const api = (path) => fetched(`../api/${path}.json`);

/** An element whose children are nodes or text, never markup. */
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** A page's state as a query, leaving out what is empty. */
export function asQuery(state) {
  const query = new URLSearchParams(Object.entries(state).filter(([, value]) => value)).toString();
  return query && `?${query.replaceAll("%2F", "/").replaceAll("%2C", ",")}`;
}

/** Put the state into the address. Back undoes a step. */
export function remember(state, { isStep = true } = {}) {
  const query = asQuery(state);
  if (query !== location.search) history[isStep ? "pushState" : "replaceState"](null, "", location.pathname + query + location.hash);
}

/** Call `show` with the address's query, now and after every Back or Forward. */
export function followAddress(show) {
  const follow = () => show(new URLSearchParams(location.search));
  addEventListener("popstate", follow);
  follow();
}

export function whenVisible(node, action) {
  const observer = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    action();
  });
  node.hidden = false;
  observer.observe(node);
}

export const plainLabel = (metric) => metric.label.replace(/<\/?su[bp]>/g, "");

/** A value as the pages print it. Python rounds an exact half to the even digit, and toFixed would round it up. */
export function formatted(value, digits) {
  if (value == null) return "–";
  const isHalf = /^50*$/.test(Math.abs(value).toFixed(60).split(".")[1]?.slice(digits) ?? "");
  const text = isHalf ? (2 * Math.round((value * 10 ** digits) / 2) / 10 ** digits).toFixed(digits) : value.toFixed(digits);
  return Number(text) === 0 ? text.replace("-", "") : text.replace("-", "−");
}
