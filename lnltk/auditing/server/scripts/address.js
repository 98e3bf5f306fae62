// The screen and all that it shows are in the address, so that Back and reload keep them.

export function address() {
  const [name, query] = location.hash.slice(1).split(/\?(.*)/s);
  return { name, params: new URLSearchParams(query) };
}

// `quietly` changes the present entry of the browser's history, and draws nothing anew.
export function go(name, params = {}, { quietly = false } = {}) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value));
  const hash = `#${name}${query.size ? `?${query}` : ""}`;
  if (quietly) history.replaceState(history.state, "", hash);
  else location.hash = hash;
}
