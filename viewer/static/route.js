// The place in the page lives in the address, so it can be bookmarked and gone back to.

export function here() {
  const [view, query] = location.hash.slice(1).split("?");
  return { ...Object.fromEntries(new URLSearchParams(query)), view };
}

export function link({ view, ...parts }) {
  const given = Object.entries(parts).filter(([, value]) => value || value === 0);
  const query = String(new URLSearchParams(given)).replaceAll("%2F", "/");
  return `#${view}${query && "?"}${query}`;
}

export function go(place) {
  location.hash = link(place);
}

/** Gives a way to change the address without drawing again, until the reader goes elsewhere. */
export function bookmark() {
  let own = location.hash;
  return (place) => {
    if (location.hash !== own) return;
    history.replaceState(null, "", link(place));
    own = location.hash;
  };
}
