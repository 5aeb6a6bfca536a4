// Beside the chart: where the cursor is, and what is held there.

const READOUT_ROWS = 10;

function readoutAt(kernel, instruction) {
  const { map } = kernel;
  const held = map.owners
    .map((owner, number) => ({ number, words: wordsAt(owner.held, instruction) }))
    .filter(({ words }) => words)
    .sort((a, b) => b.words - a.words);
  const shown = held.slice(0, READOUT_ROWS);
  const count = (words) => html("span", { class: "number" }, words);
  const rows = shown.map(({ number, words }) => {
    const row = ownerTag(kernel, number, "button", count(words));
    row.tabIndex = -1;
    row.addEventListener("click", () =>
      kernel.select({ ...selectOwners(map, [number]), focus: instruction }),
    );
    return row;
  });
  const more = held.length > shown.length ? `${held.length - shown.length} more, and ` : "";
  const label = html("span", { class: "label" }, `${more}the stack pointer`);
  const rest = shown.reduce((left, { words }) => left - words, map.machine[instruction].live);
  const last = html("p", { class: "owner" }, label, count(rest));
  return [...readoutHeading(map, instruction), ...rows, last];
}

function readoutHeading(map, instruction) {
  const row = map.machine[instruction];
  const site = map.sites[row.site];
  const place = `${site.chain.length ? "at" : "in"} ${placeOf(map, row.site)}`;
  const routine = row.function === site.function ? "" : ", in a library routine";
  const source = map.source[lineOf(map, row.site)]?.text?.trim();
  return [
    html("p", {}, html("b", {}, row.live), ` live ${place}${routine}`),
    html("p", {}, html("code", {}, source || `0x${address(row.offset)} ${row.text}`)),
  ];
}
