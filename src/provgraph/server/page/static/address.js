// The view lives in the address, after the #, so that a link or a reload restores it.

export function here() {
  const [, page, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return { page, parameters: new URLSearchParams(query) };
}

/** A list repeats its name, and what is null or empty is left out. */
export function queryOf(values, start = "") {
  const parameters = new URLSearchParams(start);
  for (const [name, value] of Object.entries(values)) {
    parameters.delete(name);
    for (const one of [value ?? []].flat()) parameters.append(name, one);
  }
  const text = parameters.toString().replaceAll("%3A", ":").replaceAll("%2C", ",");
  return text && `?${text}`;
}

export function link(page, values = {}) {
  return `#/${page}${queryOf({ space: here().parameters.get("space"), ...values })}`;
}

/** Changes part of the view. With `quietly`, it only notes what is shown already, and adds nothing to the history. */
export function change(values, quietly = false) {
  const { page, parameters } = here();
  const address = `#/${page}${queryOf(values, parameters)}`;
  if (quietly) history.replaceState(null, "", address);
  else location.hash = address;
}
