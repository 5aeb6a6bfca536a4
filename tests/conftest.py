import contextlib
import gc
import io
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from msgspec.structs import asdict

from regwise.build.variants import Builder
from regwise.cli.main import main
from regwise.hardware.gpus import default_arch, require_gpu
from regwise.model.errors import RegwiseError
from regwise.model.plan import Choice, TunedKernel
from regwise.ptx.parser import parse
from regwise.storage.plans import update_plans
from regwise.toolchain.clang import find_clang
from regwise.toolchain.demangle import short_name
from regwise.toolchain.nvcc import compile_to_ptx
from regwise.toolchain.tools import find_tool


def pytest_configure(config):
    """Give each run an empty cache. xdist's workers inherit it through the environment."""
    # The consoles read these once, and the tests' output must not depend on the user's terminal.
    for name in ("COLUMNS", "FORCE_COLOR"):
        os.environ.pop(name, None)
    # As in the command: the analyses make millions of objects, and next to none is garbage.
    gc.set_threshold(200_000)
    if not hasattr(config, "workerinput"):
        cache = tempfile.mkdtemp(prefix="regwise-test-cache-")
        os.environ["REGWISE_CACHE"] = cache
        config.add_cleanup(lambda: shutil.rmtree(cache, ignore_errors=True))


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the tests marked `long`")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--quick"):
        return
    cases, left_out = Counter(), []
    for item in items:
        if long := item.get_closest_marker("long"):
            cases[item.function] += 1
            if cases[item.function] > long.kwargs.get("but_first", 0):
                left_out.append(item)
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        try:
            require_gpu()
        except RegwiseError as error:
            pytest.skip(f"needs an NVIDIA GPU: {error.detail}")


@pytest.fixture(scope="session")
def regwise_cli():
    """Run `python -m regwise ARGS`. `env` adds to the environment; a value of None removes."""

    def run(*args, cwd=None, env=None):
        variables = {**os.environ, **(env or {})}
        return subprocess.run(
            [sys.executable, "-m", "regwise", *map(str, args)],
            cwd=cwd,
            env={name: str(value) for name, value in variables.items() if value is not None},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )

    return run


@pytest.fixture(scope="session")
def regwise_here():
    """As `regwise_cli`, but in this process, which saves half a second of imports.

    It does not serve where signals, forks or the environment at start-up are what is tested.
    """

    def run(*args, cwd=".", env=None):
        streams = [io.TextIOWrapper(io.BytesIO(), "utf-8") for _ in range(2)]
        with pytest.MonkeyPatch.context() as patch, contextlib.chdir(cwd):
            patch.setattr(sys, "argv", ["regwise", *map(str, args)])
            patch.setattr(sys, "stdout", streams[0])
            patch.setattr(sys, "stderr", streams[1])
            for name, value in (env or {}).items():
                if value is not None:
                    patch.setenv(name, str(value))
            with pytest.raises(SystemExit) as ending:
                main()
        printed = (stream.detach().getvalue().decode() for stream in streams)
        return subprocess.CompletedProcess(args, ending.value.code, *printed)

    return run


@pytest.fixture(scope="session")
def programs():
    """The folder of whole CUDA programs."""
    return Path(__file__).parent / "programs"


@pytest.fixture(scope="session")
def nvcc():
    """Run nvcc for the local GPU, or for sm_90, with `launcher` in front of it."""

    def run(*args, cwd=None, launcher=(), arch=True):
        target = [f"-arch={default_arch()}"] if arch else []
        command = [*launcher, find_tool("nvcc").path, *target, *args]
        result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def clang():
    try:
        return find_clang()
    except RegwiseError as error:
        pytest.skip(f"{error.message}: {error.help}")


@pytest.fixture(scope="session")
def launcher():
    """The words that stand for `regwise-launch`."""
    return [sys.executable, "-c", "from regwise.launcher.main import main; main()"]


@pytest.fixture(scope="session")
def samples():
    """The folder with a sample of each version of each file format."""
    return Path(__file__).parent / "samples"


@pytest.fixture(scope="session")
def write_plans():
    """Write regwise.toml beside a source, as if `tune` had chosen these plans for sm_90.

    Each kernel has a Plan, or a pair of them: the best, and the best that source can express.
    """

    def write(source, plans, flags=()):
        compiled = compile_to_ptx(source, flags, "sm_90", cwd=source.parent)
        module, tuned = parse(compiled.ptx), {}
        for kernel in (k for k in module.kernels if short_name(k.name) in plans):
            builder, name = Builder(module, kernel.name, compiled.recipe), short_name(kernel.name)
            own = plans[name] if isinstance(plans[name], tuple) else (plans[name],)
            choices = [
                Choice(
                    settings=variant.plan,
                    registers=variant.resources.registers,
                    stack_bytes=variant.resources.stack_bytes,
                    code=variant.code,
                    speedup=1.25,
                )
                for variant in map(builder.build, own)
            ]
            tuned[name] = TunedKernel(
                **asdict(builder.key),
                gpu="a GPU",
                recording="regwise-recording",
                launches=1,
                microseconds=1.0,
                best=choices[0],
                in_source=choices[1] if len(choices) > 1 else None,
            )
        assert tuned.keys() == plans.keys()
        update_plans(source.parent / "regwise.toml", list(tuned.values()))
        return tuned

    return write


@pytest.fixture
def project(tmp_path_factory, programs):
    """A copy of a small project, built with -Iinclude, in a folder with a space in its name.

    Only what the last test changed is copied again, so that the cache still knows the rest.
    """
    original, copy = programs / "project", tmp_path_factory.getbasetemp() / "project/my project"
    for neighbour in set(copy.parent.glob("*")) - {copy}:
        shutil.rmtree(neighbour)
    for path in sorted(copy.rglob("*"), reverse=True):
        source = original / path.relative_to(copy)
        if path.is_dir() and not path.is_symlink():
            if not source.is_dir():
                path.rmdir()
        elif not (source.is_file() and path.read_bytes() == source.read_bytes()):
            path.unlink()

    def copy_if_missing(source, path):
        return Path(path).exists() or shutil.copy(source, path)

    return shutil.copytree(original, copy, copy_function=copy_if_missing, dirs_exist_ok=True)
