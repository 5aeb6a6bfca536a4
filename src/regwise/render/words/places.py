"""Where in the user's code something is, in words."""

from pathlib import Path

from regwise.hardware.terms import in_terms
from regwise.model.report import KernelReport, Place
from regwise.render.words.lengths import shorten
from regwise.toolchain.abridging import LONGEST_NAME


def file_and_line(file: str, line: int | None) -> str:
    """As `flux.cu:88`."""
    return f"{on_one_line(Path(file).name)}:{line}"


def on_one_line(name: str) -> str:
    """A file's name may hold a line end, which would pass for the start of another row."""
    return name.replace("\n", "\N{REPLACEMENT CHARACTER}")


def describe_place(kernel: KernelReport, place: Place) -> str:
    within = f"in {shorten(place.function, LONGEST_NAME // 2)}"
    if place.is_in_library:
        within = in_terms(kernel.language, "in a CUDA library routine")
    if place.file is None:
        return "in the kernel" if place.function == kernel.short_name else within
    line = file_and_line(place.file, place.line)
    return line if place.function == kernel.short_name else f"{line} {within}"
