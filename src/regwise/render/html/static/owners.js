// How a variable or an expression looks, wherever it appears: its band's colour, and its tag.

const COLOURS = 8;

/** A class for each owner: those that hold most have a colour to themselves. */
function assignBands(map) {
  const named = [...indicesWhere(map.owners, (owner) => owner.kind !== "unnamed" && owner.weight)];
  const heaviest = named
    .sort((a, b) => map.owners[b].weight - map.owners[a].weight)
    .slice(0, COLOURS);
  const bands = map.owners.map((owner) =>
    owner.kind === "variable" ? "band-variables" : "band-rest",
  );
  heaviest.forEach((owner, colour) => (bands[owner] = `band-${colour}`));
  return { heaviest, bands };
}

const plainLabel = (owner) => ownerLabel(owner).replaceAll("`", "");

/** A `tag` element with the owner's swatch and name, followed by `after`. */
function ownerTag(kernel, number, tag, ...after) {
  const owner = kernel.map.owners[number];
  const size = { width: 11, height: 11 };
  const swatch = svg("svg", size, svg("rect", { class: kernel.bandOf(number), ...size, rx: 2 }));
  const title = plainLabel(owner) + (owner.function ? ` in ${owner.function}` : "");
  const label = html("span", { class: "label", title }, prose(ownerLabel(owner)));
  const style = classes("owner", kernel.selection.owners.has(number) && "chosen");
  return html(tag, style, swatch, label, ...after);
}
