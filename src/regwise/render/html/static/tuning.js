// Time against registers. The marks are the rows of the table beside the chart.

const SHAPES = {
  setting: "M-4.5,0a4.5,4.5 0 1 0 9,0a4.5,4.5 0 1 0 -9,0",
  rewrite: "M0,-6L6,0L0,6L-6,0Z",
  assumption: "M0,-6L5.5,4.5H-5.5Z",
  default: "M-6,-6H6V6H-6Z",
  winner: "M0,-10L2.9,-3.9L9.5,-3.1L4.6,1.5L5.9,8.1L0,4.9L-5.9,8.1L-4.6,1.5L-9.5,-3.1L-2.9,-3.9Z",
};
const LOGARITHMIC_FROM = 6; // the slowest over the fastest

const mark = (kind, isRejected, x, y) =>
  svg("path", {
    ...classes("mark", kind, isRejected && "rejected"),
    d: SHAPES[kind],
    transform: `translate(${x},${y})`,
  });

function timeScale(times, top, bottom) {
  const [least, most] = [Math.min(...times), Math.max(...times)];
  if (most / least < LOGARITHMIC_FROM) {
    const room = Math.max((most - least) * 0.14, most * 0.03);
    const [low, high] = [Math.max(least - room, 0), most + room];
    return {
      y: (time) => bottom - ((time - low) / (high - low)) * (bottom - top),
      timeTicks: ticks(low, high, 7),
    };
  }
  const [low, high] = [least / 1.3, most * 1.3];
  const decades = ticks(Math.log10(low) - 1, Math.log10(high), Infinity, 1);
  return {
    y: (time) => bottom - (Math.log(time / low) / Math.log(high / low)) * (bottom - top),
    timeTicks: decades
      .flatMap((power) => [1, 2, 5].map((n) => n * 10 ** power))
      .filter((t) => low <= t && t <= high),
    isLogarithmic: true,
  };
}

/** The middle of a label beside a mark, where it hides fewest others. */
function freePlace(x, y, half, taken, left, right) {
  const sides = [
    [1, 0],
    [-1, 0],
    [1, -1],
    [-1, -1],
    [1, 1],
    [-1, 1],
    [0, -1.4],
    [0, 1.4],
  ];
  const places = sides.map(([across, down]) => [x + across * (half + 12), y + down * 13]);
  const hidden = ([cx, cy]) =>
    cx - half < left || cx + half > right + 20
      ? Infinity
      : taken.filter(([ox, oy]) => Math.abs(ox - cx) < half + 5 && Math.abs(oy - cy) < 11).length;
  return places.reduce((best, place) => (hidden(place) < hidden(best) ? place : best));
}

/** The plot's edges and scales, for its present size. */
function frameFor(plot, points) {
  const [left, right, top, bottom] = [58, plot.clientWidth - 20, 22, plot.clientHeight - 38];
  const counts = points.map((point) => point.registers);
  const times = points.map((point) => point.time);
  const room = Math.max((Math.max(...counts) - Math.min(...counts)) * 0.06, 3);
  const [low, high] = [Math.max(Math.min(...counts) - room, 0), Math.max(...counts) + room];
  return {
    ...{ left, right, top, bottom },
    ...timeScale(times, top, bottom),
    x: (registers) => left + ((registers - low) / (high - low)) * (right - left),
    countTicks: ticks(low, high, (right - left) / 60, 1),
    slowest: Math.max(...times),
  };
}

function drawAxes(frame) {
  const { left, right, top, bottom, x, y } = frame;
  const [unit, size] = frame.slowest >= 1000 ? ["ms", 1000] : ["µs", 1];
  const title = `${unit} a launch${frame.isLogarithmic ? ", logarithmic" : ""}; lower is faster`;
  const parts = [
    svg("text", { x: 14, y: 10 }, title),
    svg("text", { x: (left + right) / 2, y: bottom + 33, "text-anchor": "middle" }, "registers"),
  ];
  for (const time of frame.timeTicks) {
    const label = String(Number((time / size).toPrecision(4)));
    parts.push(svg("line", { class: "grid", x1: left, x2: right, y1: y(time), y2: y(time) }));
    parts.push(svg("text", { x: left - 8, y: y(time) + 4, "text-anchor": "end" }, label));
  }
  for (const count of frame.countTicks) {
    parts.push(svg("line", { class: "grid", x1: x(count), x2: x(count), y1: top, y2: bottom }));
    parts.push(svg("text", { x: x(count), y: bottom + 16, "text-anchor": "middle" }, count));
  }
  return parts;
}

const isNamed = (point) => point.kind === "default" || point.kind === "winner";

function drawNames({ x, y, left, right }, points) {
  const taken = points.map((point) => [x(point.registers), y(point.time)]);
  return points.filter(isNamed).map((point) => {
    const label = `${point.kind}, ${point.row.cells[3].textContent}`;
    const half = label.length * 3.4;
    const [cx, cy] = freePlace(x(point.registers), y(point.time), half, taken, left, right);
    taken.push([cx - half, cy], [cx, cy], [cx + half, cy]);
    return svg("text", { class: "strong", x: cx, y: cy + 4, "text-anchor": "middle" }, label);
  });
}

function setUpScatter(view) {
  const plot = view.querySelector(".scatter");
  const points = [...view.querySelectorAll("tr[data-microseconds]")].map((row) => ({
    row,
    kind: row.dataset.kind,
    registers: Number(row.dataset.registers),
    time: Number(row.dataset.microseconds),
  }));
  const byTime = points.toSorted((a, b) => a.time - b.time);
  let chosen = null;

  function draw() {
    const frame = frameFor(plot, points);
    const { x, y, left, right } = frame;
    const parts = drawAxes(frame);
    for (const point of points.toSorted((a, b) => isNamed(a) - isNamed(b) || b.time - a.time)) {
      const [cx, cy] = [x(point.registers), y(point.time)];
      if (point.kind === "default")
        parts.push(svg("line", { class: "level", x1: left, x2: right, y1: cy, y2: cy }));
      const drawn = mark(point.kind, point.row.classList.contains("rejected"), cx, cy);
      drawn.append(svg("title", {}, describe(point)));
      drawn.addEventListener("click", () => choose(point));
      parts.push(drawn);
    }
    parts.push(...drawNames(frame, points));
    if (chosen) {
      const [cx, cy] = [x(chosen.registers), y(chosen.time)];
      parts.push(svg("circle", { class: "ring", cx, cy, r: 12 }));
    }
    plot.replaceChildren(...parts);
  }

  function describe({ row }) {
    const [plan, kind, registers, time, speedup] = [...row.cells].map((cell) => cell.textContent);
    return `${plan} (${kind}): ${registers} registers, ${time}, ${speedup}`;
  }

  function choose(point) {
    chosen = point;
    for (const { row } of points) row.ariaCurrent = row === point.row ? "true" : null;
    const scroller = view.querySelector(".scroll");
    scroller.scrollTop = point.row.offsetTop - scroller.clientHeight / 2;
    view.querySelector(".status").textContent = describe(point);
    draw();
  }

  const move = (by) => () =>
    choose(byTime[clamp(byTime.indexOf(chosen) + by, 0, byTime.length - 1)]);
  for (const item of view.querySelectorAll(".legend li")) {
    item.prepend(svg("svg", { width: 20, height: 20 }, mark(item.dataset.kind, false, 10, 10)));
  }
  if (!points.length) return;
  for (const point of points) point.row.addEventListener("click", () => choose(point));
  onKeys(plot, { ArrowUp: move(1), ArrowRight: move(1), ArrowDown: move(-1), ArrowLeft: move(-1) });
  new ResizeObserver(draw).observe(plot);
  draw();
}

document.querySelectorAll(".variants").forEach(setUpScatter);
