"""`apply`: plans as a patch to the user's source, or as modules for a program to load."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from regwise.delivery.diffs import unified_diff
from regwise.delivery.loaded_code import tune_loaded_code
from regwise.delivery.patcher import Patcher, is_only_rewrites
from regwise.delivery.units import Unit, compile_unit
from regwise.inputs.build_flags import ways_to_compile
from regwise.inputs.selection import select
from regwise.inputs.source_tree import find_sources
from regwise.model.errors import RegwiseError
from regwise.model.patch import Patch
from regwise.model.plan import TunedKernel
from regwise.ptx.fingerprint import stable_name
from regwise.storage.atomic import write_together
from regwise.storage.plans import read_plans
from regwise.toolchain.compile_commands import DatabaseChoice
from regwise.toolchain.demangle import bare_name


def apply(
    sources: Sequence[str | os.PathLike[str]] = (),
    *,
    flags: Sequence[str] = (),
    compile_commands: str | os.PathLike[str] | bool = True,
    plan: str | os.PathLike[str] = "regwise.toml",
    kernel: str | None = None,
    write: bool = False,
) -> Patch:
    """The patch for the plans that source can express. It is made to the files only with `write`.

    `sources` are the files that the build compiles, with `flags` and `compile_commands` as for
    `explain`. Without any, they are looked for under the plan's folder. For kernels that the
    program loads as PTX, the tuned module is written beside the plan instead.
    """
    plan_file = Path(plan)
    plans = read_plans(plan_file)
    names = select(kernel, [tuned.name for tuned in plans], str(plan_file))
    plans = tuple(tuned for tuned in plans if tuned.name in names)
    if not plans:
        raise RegwiseError(
            f"{plan_file} holds no plan", help="`regwise tune` and `regwise fit` add them"
        )
    folder = plan_file.parent
    loaded = tune_loaded_code(plans, folder)
    compiled = [tuned for tuned in plans if tuned not in loaded.changes]
    given = [Path(source) for source in sources]
    # A framework's kernel is in a header that every file of the build includes.
    sought = [tuned for tuned in compiled if not is_only_rewrites(tuned)]
    units = _compile_all(given, flags, compile_commands, sought, folder) if sought else []
    patcher = Patcher(compiled, units, folder)
    files = patcher.proven_files()
    if saved := next((path for path in files if path.read_bytes() != patcher.original(path)), None):
        raise RegwiseError(f"{saved} was changed while its patch was being proved", "apply again")
    diff = b"".join(
        unified_diff(os.path.relpath(path), patcher.original(path), content)
        for path, content in sorted(files.items())
    )
    if write:
        write_together(files | loaded.files)
    return Patch(
        diff=diff.decode(errors="surrogateescape"),
        written=write and bool(files or loaded.files),
        kernels=tuple(map((patcher.changes | loaded.changes).__getitem__, plans)),
        modules=tuple(map(os.path.relpath, loaded.files)),
    )


def _compile_all(
    given: list[Path],
    flags: Sequence[str],
    choice: DatabaseChoice,
    plans: Sequence[TunedKernel],
    folder: Path,
) -> list[Unit]:
    """A file that was only found may not be a unit at all, but a part that others include."""
    sources = given or find_sources(folder, {bare_name(tuned.name) for tuned in plans})
    ways = ways_to_compile(sources, flags, choice, were_named=bool(given))
    if not ways:
        raise RegwiseError(
            f"no .cu file under {folder.resolve()} holds the planned kernels",
            help="name the files that your build compiles: `regwise apply FILE... -- FLAGS`",
        )
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as executor:
        arches = dict.fromkeys(tuned.arch for tuned in plans)
        jobs = [executor.submit(compile_unit, *way, arch) for way in ways for arch in arches]
    units = [job.result() for job in jobs if not job.exception()]
    failure = next(filter(None, (job.exception() for job in jobs)), None)
    found = {stable_name(kernel.name) for unit in units for kernel in unit.module.kernels}
    if failure and (given or any(tuned.name not in found for tuned in plans)):
        raise failure
    return units
