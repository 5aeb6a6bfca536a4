// The registers in use, stacked by variable.

class Pressure {
  constructor(kernel, card) {
    this.kernel = kernel;
    this.card = card;
    this.plot = card.querySelector(".plot");
    this.readout = card.querySelector(".readout");
    const under = (event) =>
      kernel.axis.instructionAt(event.clientX - this.plot.getBoundingClientRect().left);
    this.plot.addEventListener("pointermove", (event) => this.point(under(event)));
    this.plot.addEventListener("pointerleave", () => this.point(kernel.cursor));
    this.plot.addEventListener("click", (event) => {
      const { owner } = event.target.dataset;
      const chosen = owner
        ? { ...selectOwners(kernel.map, [Number(owner)]), focus: under(event) }
        : kernel.axis.select(under(event));
      kernel.select(chosen);
    });
    const move = (by) => () => {
      const { axis } = kernel;
      const column = clamp(
        axis.columnOf[kernel.cursor] + by(axis.to - axis.from),
        0,
        axis.peaks.length - 1,
      );
      kernel.select(axis.select(axis.peaks[column]));
    };
    onKeys(this.plot, {
      ArrowRight: move(() => 1),
      ArrowLeft: move(() => -1),
      PageDown: move((shown) => Math.ceil(shown / 20)),
      PageUp: move((shown) => -Math.ceil(shown / 20)),
      Home: move(() => -Infinity),
      End: move(() => Infinity),
      Enter: move(() => 0),
      "+": () => kernel.zoom(0.5),
      "=": () => kernel.zoom(0.5),
      "-": () => kernel.zoom(2),
    });
  }

  draw() {
    const { map, axis } = this.kernel;
    const margin = parseFloat(getComputedStyle(this.plot).getPropertyValue("--margin"));
    this.width = this.plot.clientWidth;
    axis.layOut(36, Math.max(this.width - margin, 100));
    const levels = spanLevels(map, axis);
    const peak = map.machine[map.peak].live;
    const most = Math.max(map.allocated, peak);
    // The next step down is worth seeing if it is near.
    const ceiling = map.steps.findLast((step) => step.registers >= most)?.registers;
    const top = ceiling <= most * 1.5 ? ceiling : most;
    this.bottom = this.plot.clientHeight - levels.length * SPAN_HEIGHT - 14;
    this.y = (registers) =>
      Math.round((this.bottom - (registers / top) * (this.bottom - 20)) * 10) / 10;
    const bands = this.bands();
    this.cursor = svg("g", { class: "cursor" });
    const spans = levels.flatMap((level, depth) =>
      drawSpans(map, axis, level, this.bottom + 7 + depth * SPAN_HEIGHT),
    );
    const layers = [
      this.grid(top),
      bands.map((band) => this.area(band)),
      this.steps(top),
      bands.map((band) => this.label(band)),
      [this.litMarks(), ...spans],
    ];
    this.plot.replaceChildren(...layers.map((layer) => svg("g", {}, layer)), this.cursor);
    this.point(this.kernel.cursor);
    Object.assign(this.plot, {
      ariaValueMin: 0,
      ariaValueMax: axis.peaks.length - 1,
      ariaValueNow: axis.columnOf[this.kernel.cursor],
      ariaValueText: this.readout.firstChild.textContent,
    });
  }

  /** From the bottom up. The last is whatever is left, the stack pointer too. */
  bands() {
    const { map, axis, heaviest, selection } = this.kernel;
    const alone = [
      ...new Set([...selection.owners].filter((n) => !heaviest.includes(n))),
      ...heaviest,
    ];
    const others = indicesWhere(
      map.owners,
      (owner, n) => owner.kind === "variable" && !alone.includes(n),
    );
    let floor = axis.slices.map(() => 0);
    const stack = (band, ceiling) => ({ ...band, floor, ceiling: (floor = ceiling) });
    const above = (owners) =>
      axis.slices.map((at, slice) =>
        owners.reduce((sum, n) => sum + wordsAt(map.owners[n].held, at), floor[slice]),
      );
    return [
      ...alone.map((owner) =>
        stack(
          { owner, fill: this.kernel.bandOf(owner), text: plainLabel(map.owners[owner]) },
          above([owner]),
        ),
      ),
      stack({ fill: "band-variables", text: "other variables" }, above([...others])),
      stack(
        { fill: "band-rest", text: "temporaries" },
        axis.slices.map((at) => map.machine[at].live),
      ),
    ];
  }

  emphasis({ owner }) {
    const { owners } = this.kernel.selection;
    return owners.size > 0 && (owners.has(owner) ? "chosen" : "faded");
  }

  area(band) {
    const { axis } = this.kernel;
    const { owner, fill, floor, ceiling } = band;
    const attributes = {
      ...classes("band", fill, this.emphasis(band)),
      d: axis.outline(ceiling.map(this.y), floor.map(this.y)),
    };
    if (owner !== undefined) attributes["data-owner"] = owner;
    return svg("path", attributes, svg("title", {}, band.text));
  }

  /** Inside the band, where it has most room, so that nobody has to match colours. */
  label(band) {
    const { axis } = this.kernel;
    const text = fitted(band.text, 210);
    const pixels = text.length * CHARACTER_PIXELS + 6;
    const width = Math.ceil((pixels * axis.slices.length) / (axis.right - axis.left));
    let best = { room: 13 };
    for (let first = 0; first + width <= axis.slices.length; first++) {
      const low = this.y(Math.max(...band.floor.slice(first, first + width)));
      const high = this.y(Math.min(...band.ceiling.slice(first, first + width)));
      if (low - high > best.room)
        best = { room: low - high, x: axis.x(first + width / 2), y: (low + high) / 2 };
    }
    if (!best.x) return null;
    const plate = { x: best.x - pixels / 2, y: best.y - 7, width: pixels, height: 14, rx: 3 };
    return svg(
      "g",
      { class: "plate" },
      svg("rect", plate),
      svg("text", { x: best.x, y: best.y + 4, "text-anchor": "middle" }, text),
    );
  }

  grid(top) {
    const { left, right } = this.kernel.axis;
    return ticks(0, top, 6, 1).flatMap((count) => [
      svg("line", {
        class: "grid",
        x1: left - 4,
        x2: count ? left : right,
        y1: this.y(count),
        y2: this.y(count),
      }),
      svg("text", { x: left - 7, y: this.y(count) + 4, "text-anchor": "end" }, count),
    ]);
  }

  /** A dashed line for each occupancy step, unless its label would overlap the one before. */
  steps(top) {
    const { map, axis } = this.kernel;
    let last = -Infinity;
    return map.steps
      .filter((step) => step.registers <= top)
      .flatMap(({ registers, blocks }) => {
        const y = this.y(registers);
        if (y - last < 13) return [];
        last = y;
        const words = ` ${counted(blocks, this.card.dataset.block)}`;
        return [
          svg("line", {
            class: "step",
            x1: axis.left,
            x2: axis.right + 3,
            y1: y,
            y2: y,
            "data-registers": registers,
          }),
          svg(
            "text",
            { x: axis.right + 6, y: y + 4 },
            svg("tspan", { class: "strong" }, `≤${registers}`),
            words,
          ),
        ];
      });
  }

  /** Under the axis, where the lit instructions are. */
  litMarks() {
    const { axis, selection } = this.kernel;
    const bottoms = axis.slices.map(() => this.bottom + 5);
    const tops = [...bottoms];
    for (const instruction of selection.machine)
      if (axis.shows(instruction)) tops[axis.sliceOf(instruction)] = this.bottom + 2;
    return svg("path", { class: "lit", d: axis.outline(tops, bottoms) });
  }

  /** Moves the cursor and the readout, and selects nothing. */
  point(instruction) {
    const { map, axis } = this.kernel;
    const { live } = map.machine[instruction];
    const x = axis.x(axis.sliceOf(instruction) + 0.5);
    const tag = instruction === map.peak ? `peak ${live}` : live;
    this.cursor.replaceChildren(
      svg("line", { x1: x, x2: x, y1: 15, y2: this.bottom }),
      svg("circle", { cx: x, cy: this.y(live), r: 2.5 }),
      svg("text", { class: "strong", x, y: 11, stroke: "none", "text-anchor": "middle" }, tag),
    );
    this.readout.replaceChildren(...readoutAt(this.kernel, instruction));
  }
}
