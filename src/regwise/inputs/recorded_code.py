"""A recorded kernel as a `Kernel`: the cubin and PTX that the driver would choose for its GPU."""

import functools
import re
from pathlib import Path

from regwise.binary import elf, fatbin
from regwise.binary.cubin import Cubin
from regwise.hardware.architectures import arch_order, runs_on
from regwise.inputs.jit_options import jit_option_names, jit_options_for_ptxas
from regwise.model.kernel import Kernel
from regwise.model.recording import Code
from regwise.model.verdict import Route
from regwise.toolchain.assemblers import recipe_like
from regwise.toolchain.demangle import demangle
from regwise.toolchain.ptxas import options_from_binary

# Triton ends the parameters with a pointer to scratch memory, and fixes the block's size.
_TRITON_HEADING = re.compile(r"\.ptr \.global \.align 1 \w+\s*\)\s*\.reqntid")


def read_image(folder: Path, digest: str) -> bytes:
    return (folder / "code" / digest).read_bytes()


def recorded_kernel(folder: Path, name: str, code: Code, gpu_arch: str) -> Kernel:
    """`cubin` is None if the driver compiled the PTX; `ptx` is None if the program has none."""
    cubin, ptx, ptx_options = _unpack(folder, code, gpu_arch)
    arch, options, notes = gpu_arch, [*ptx_options, *jit_options_for_ptxas(code)], []
    if cubin and not code.linked_ptx:
        arch, options = cubin.arch, list(cubin.ptxas_options or ptx_options)
    elif ptx and (target := re.search(r"\.target\s+(sm_\d+[af])", ptx)):
        arch = target[1]
    is_bare = not code.linked_ptx and _is_cubin(folder, code)
    version = cubin.ptxas_version if cubin else None
    recipe = recipe_like(version, arch, options_from_binary(options)) if ptx else None
    if "--compile-only" in (recipe.options if recipe else ()) or (cubin and "-c" in options):
        ptx = recipe = None
        notes.append("it was linked from relocatable code, which cannot be rebuilt alone")
    elif recipe is None and is_bare:
        notes.append(
            "it was loaded as a cubin without PTX; compile it with -lineinfo (in Numba, "
            "lineinfo=True), or from Python use regwise.tune(kernel, ...)"
        )
    elif recipe is None:
        number = arch.removeprefix("sm_")
        notes.append(
            f"its binary has no PTX; if it is your own and no library's, build with -arch={arch}, "
            f"or -gencode arch=compute_{number},code=[sm_{number},compute_{number}]"
        )
    elif cubin is None and _begins_with(folder, code, fatbin.MAGIC):
        notes.append(
            f"the driver compiled it from PTX; for regwise-launch, build with -arch={arch} "
            "and tune that program"
        )
    elif cubin and not recipe.ptxas_version.startswith(cubin.ptxas_version or ""):
        notes.append(
            f"it was built with ptxas {cubin.ptxas_version}, but is tuned with "
            f"{recipe.ptxas_version}; set CUDA_HOME to the toolkit of its build"
        )
    return Kernel(
        name=name,
        demangled=demangle(name),
        arch=gpu_arch,
        cubin=cubin.data if cubin else None,
        ptx=ptx,
        recipe=recipe,
        jit_options=options_in_force(folder, code, gpu_arch),
        notes=tuple(notes),
    )


def route_to(folder: Path, code: Code, gpu_arch: str) -> Route:
    if is_given_as_ptx(folder, code, gpu_arch):
        return "ptx"
    if not _is_cubin(folder, code):
        return "nvcc"
    _, ptx, _ = _unpack(folder, code, gpu_arch)
    return "triton" if _TRITON_HEADING.search(ptx or "") else "cubin"


def is_given_as_ptx(folder: Path, code: Code, gpu_arch: str) -> bool:
    """Not so a fatbin that merely lacks this GPU's cubin, which a build can give it."""
    if code.linked_ptx:
        return True
    if _begins_with(folder, code, fatbin.MAGIC):
        return bool(code.jit_options) and _unpack(folder, code, gpu_arch)[0] is None
    return not _is_cubin(folder, code)


def options_in_force(folder: Path, code: Code, gpu_arch: str) -> tuple[str, ...]:
    """The JIT options, by name. The driver ignores them when it is given machine code."""
    names = jit_option_names(code)
    return names if names and is_given_as_ptx(folder, code, gpu_arch) else ()


def _is_cubin(folder: Path, code: Code) -> bool:
    return _begins_with(folder, code, elf.MAGIC)


def _begins_with(folder: Path, code: Code, magic: bytes) -> bool:
    with (folder / "code" / code.image).open("rb") as image:
        return image.read(len(magic)) == magic


@functools.lru_cache(maxsize=8)
def _unpack(folder: Path, code: Code, gpu_arch: str) -> tuple[Cubin | None, str | None, list[str]]:
    image = read_image(folder, code.image)
    if image.startswith(elf.MAGIC):
        cubin = Cubin(image)
        if code.linked_ptx:
            return cubin, read_image(folder, code.linked_ptx).decode(errors="replace"), []
        return cubin, cubin.embedded_ptx[0] if len(cubin.embedded_ptx) == 1 else None, []
    if not image.startswith(fatbin.MAGIC):
        return None, image.decode(errors="replace"), []
    members = sorted(
        fatbin.read_fatbin(image), key=lambda member: arch_order(member.arch), reverse=True
    )
    binary = next(
        (m for m in members if m.kind == "cubin" and runs_on(m.arch, gpu_arch, is_ptx=False)), None
    )
    limit = binary.arch if binary else gpu_arch
    text = next(
        (m for m in members if m.kind == "ptx" and runs_on(m.arch, limit, is_ptx=True)), None
    )
    return (
        Cubin(binary.content()) if binary else None,
        text.content().decode(errors="replace") if text else None,
        (text.options or "").split() if text else [],
    )
