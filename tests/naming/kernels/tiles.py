"""Source for `tiles.ptx`, in the manner of Triton. It is read, and never run."""


def tiles(source, target, stride, width: "constexpr", tl: "constexpr"):  # noqa: F821
    offsets = tl.program_id(0) * width + tl.arange(0, width)
    values = tl.load(source + offsets * stride, mask=offsets < stride)
    tl.store(target + offsets, values * values + values)
