"""PTX: assembled where ptxas will take it, and otherwise kept for what the text alone can tell."""

from functools import partial

from msgspec.structs import replace

from regwise.hardware.architectures import ARCHITECTURES
from regwise.hardware.gpus import default_arch
from regwise.inputs.assembly import build, build_kernels
from regwise.inputs.request import Request
from regwise.inputs.selection import select
from regwise.model.errors import RegwiseError
from regwise.model.kernel import Kernel
from regwise.ptx.calls import CallGraph
from regwise.ptx.fragments import why_not_assemblable
from regwise.ptx.parser import parse
from regwise.ptx.syntax import Module
from regwise.toolchain.demangle import demangle
from regwise.toolchain.ptxas import AssemblyError, make_recipe, split_options

_OLDEST_GENERATION = min(int(name.removeprefix("sm_")) for name in ARCHITECTURES)
_FIRST_VERSION_WITH_SYNC = (6, 0)
"""Earlier PTX has only forms of `shfl` and `vote` that later GPUs lack."""


def read_ptx(request: Request) -> list[Kernel]:
    """The flags are for ptxas."""
    text = request.text.rstrip("\0")
    module = parse(text, str(request.path))
    if not module.functions:
        raise RegwiseError(f"{request.path} has no kernel", help="a kernel starts with `.entry`")
    if reason := why_not_assemblable(module):
        return _unassembled(request, module, reason)
    arch, notes = _choose_arch(request, module)
    recipe = make_recipe(arch, request.flags)
    lined = make_recipe(arch, (*request.flags, "-lineinfo"))
    # ptxas keeps the source lines of `.loc` unasked; without them, lines of the PTX will serve.
    make_lined = None if module.files or lined == recipe else partial(build, text, lined)
    try:
        kernels = build_kernels(request, "ptx", partial(build, text, recipe), make_lined)
    except AssemblyError as error:
        reason = _excuse(module, error, recipe.ptxas_version)
        if reason is None:
            detail = (error.detail or "").replace("input.ptx", str(request.path))
            raise RegwiseError(error.message, error.help, detail) from None
        return _unassembled(request, module, reason)
    return [replace(kernel, notes=(*notes, *kernel.notes)) for kernel in kernels]


def _choose_arch(request: Request, module: Module) -> tuple[str, tuple[str, ...]]:
    if chosen := request.arch or split_options(request.flags).arch:
        return chosen, ()
    target = module.arch or ""
    generation = target.removeprefix("sm_").rstrip("af")
    if generation.isdecimal() and int(generation) < _OLDEST_GENERATION:
        arch = default_arch()
        return arch, (
            f"the PTX is for {target}, and was assembled for {arch}; --arch picks another",
        )
    return target, ()


def _excuse(module: Module, error: AssemblyError, ptxas_version: str) -> str | None:
    """Why ptxas refuses PTX that may well be right for another release of it."""
    assert module.version is not None
    version = "{}.{}".format(*module.version)
    if "Unsupported .version" in (error.detail or ""):
        return f"it is PTX {version}, too new for ptxas {ptxas_version}; try: {error.help}"
    if module.version < _FIRST_VERSION_WITH_SYNC:
        complaint = " ".join((error.detail or "").partition("\n")[0].rpartition(" : ")[2].split())
        return f"it is PTX {version}, and ptxas {ptxas_version} says: {complaint}"
    return None


def _unassembled(request: Request, module: Module, reason: str) -> list[Kernel]:
    names = [function.name for function in module.kernels or module.functions]
    CallGraph(module).needed_by(*names)  # ptxas will not find the syntax errors, so look now
    return [
        Kernel(
            name=name,
            demangled=demangle(name),
            arch=module.arch or request.arch or default_arch(),
            origin="ptx",
            ptx=request.text,
            source=request.path,
            notes=(f"this cannot be assembled: {reason}",),
        )
        for name in select(request.pattern, names, str(request.path))
    ]
