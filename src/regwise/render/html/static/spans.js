// The strip under the chart's axis, which names the functions, calls, lines and loops.

const SPAN_HEIGHT = 17;
const SPAN_LEVELS = 3;
const NARROWEST_BOX = 6;

/** The strip's rows. Each gives a key for an instruction, and a key's texts, longest first. */
function spanLevels(map, axis) {
  const levels = [];
  const isSource = axis.kind === "source";
  const depth = map.sites.reduce((most, site) => Math.max(most, site.chain.length), 0);
  if (!depth || axis.peaks.some((at) => map.sites[map.machine[at].site].function)) {
    levels.push({
      key: (row) => (isSource ? map.sites[row.site] : row).function,
      texts: (key) => [map.functions[key]],
    });
  }
  // In machine code the inner lines are too finely interleaved to read.
  for (let level = 0; level < Math.min(depth, isSource ? SPAN_LEVELS : 1); level++) {
    levels.push({
      key: (row) => map.sites[row.site].chain[level],
      texts: (key) => {
        const { line, text } = map.source[key];
        return [`${line} ${text?.trim() ?? ""}`, String(line)];
      },
    });
  }
  if (!isSource && map.machine.some((row) => row.loop_depth)) {
    levels.push({
      key: (row) => row.loop_depth || undefined,
      texts: (loops) => [`loop depth ${loops}`, "loop"],
    });
  }
  return levels;
}

/** One row, with its top at `y`: a box for each run of one key, and the labels that fit. */
function drawSpans(map, axis, { key, texts }, y) {
  const spans = axis
    .runs(axis.slices.map((at) => key(map.machine[at])))
    .filter(([, , own]) => own !== undefined)
    .map(([first, stop, own]) => ({ left: axis.x(first), right: axis.x(stop), own }));
  const label = (x, text) => svg("text", { class: "on-span", x, y: y + 12 }, text);
  const labels = [];
  let free = 0;
  for (const { left, right, own } of spans) {
    const choices = texts(own);
    const text = choices.map((each) => fitted(each, right - left - 2)).find(Boolean);
    const isSliver = axis.kind === "source" && right - left <= NARROWEST_BOX;
    if (text) {
      labels.push(label(left + 2, text));
      free = right;
    } else if (isSliver && choices.at(-1).length <= 6 && free <= left && left <= axis.right - 40) {
      // Where lines are too narrow for their numbers, some numbers stand for the rest.
      labels.push(label(left, choices.at(-1)));
      free = left + 80;
    }
  }
  const boxes = spans
    .filter(({ left, right }) => right - left > NARROWEST_BOX)
    .map(({ left, right }) => `M${left},${y}H${right}v${SPAN_HEIGHT}H${left}Z`);
  return [svg("path", { class: "span", d: boxes.join("") }), ...labels];
}
