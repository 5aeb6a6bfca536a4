"""A virtualenv for each generator, since their requirements conflict."""

import re
import sys
import venv
from pathlib import Path

from regwise.model.errors import RegwiseError
from regwise.model.kernel import Recipe
from regwise.storage.cache import cache_directory
from regwise.toolchain.ptxas import make_recipe
from regwise.toolchain.running import run_tool

_RELEASE = re.compile(r"release (\d+\.\d+), V([\d.]+)")


def corpus_directory() -> Path:
    return cache_directory() / "corpus"


def run(program: Path, *arguments: str | Path, cwd: Path | None = None) -> str:
    result = run_tool(program, arguments, cwd=cwd)
    if result.returncode != 0:
        raise RegwiseError(f"{program} failed", detail=(result.stdout + result.stderr)[-4000:])
    return result.stdout


def install(name: str, *requirements: str) -> Path:
    """The Python of a virtualenv that holds the requirements."""
    root = corpus_directory() / "packages" / name
    python, receipt = root / "bin/python", root / "requirements.txt"
    wanted = "\n".join(requirements)
    if not receipt.exists() or receipt.read_text() != wanted:
        venv.create(root, symlinks=True)
        run(Path(sys.executable), "-m", "pip", "--python", python, "install", *requirements)
        receipt.write_text(wanted)
    return python


def installed_file(python: Path, pattern: str) -> Path:
    return next(python.parent.parent.glob(f"lib/*/site-packages/{pattern}"))


def recipe_with(ptxas: Path, arch: str) -> Recipe:
    found = _RELEASE.search(run(ptxas, "--version"))
    assert found
    return Recipe(ptxas=ptxas, ptxas_version=found[2], arch=arch)


def matching_recipe(ptx: Path, arch: str) -> Recipe:
    """With the ptxas of the release that NVRTC names at the top of its PTX."""
    found = _RELEASE.search(ptx.read_text())
    assert found
    release, recipe = found[1], make_recipe(arch)
    if recipe.ptxas_version.startswith(f"{release}."):
        return recipe
    package = "nvidia-cuda-nvcc-cu12" if release.startswith("12.") else "nvidia-cuda-nvcc"
    python = install(f"ptxas-{release}", "--no-deps", f"{package}=={release}.*")
    return recipe_with(installed_file(python, "nvidia/*/bin/ptxas"), arch)
