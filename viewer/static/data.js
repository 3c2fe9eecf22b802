// Fetches documents from the server or, in an export, from the page itself.

const carried = JSON.parse(document.getElementById("documents").textContent);

/** In an export, what it kept. Otherwise null. */
export const sample = carried && (await unpacked("sample.json").json());

export const isKept = (address) => !sample || sample.episodes.includes(address);

export const load = async (name) => (await fetched(name)).json();

export async function download(name) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await fetched(name)).blob());
  link.download = name.split("/").at(-1);
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function fetched(name) {
  if (carried) {
    if (Object.hasOwn(carried, name)) return unpacked(name);
    throw new Error(sample.failures[name] ?? "This file does not hold that. View the run itself.");
  }
  const response = await fetch(name.split("/").map(encodeURIComponent).join("/")).catch(() => {
    throw new Error("The viewer has stopped. Start it again with cosplay view.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

function unpacked(name) {
  const bytes = Uint8Array.from(atob(carried[name]), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}
