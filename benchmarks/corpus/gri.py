"""GRI-3.0 chemistry from pyJac: megabytes of PTX, and spills in a callee."""

import re
from pathlib import Path

from benchmarks.corpus.entry import PROGRAMS, Entry, compile_with_nvcc
from benchmarks.corpus.packages import install, installed_file, run


def generate(folder: Path) -> Entry:
    cantera = install("cantera", "cantera==3.2.*")
    original, mechanism = installed_file(cantera, "cantera/data/gri30.yaml"), folder / "gri.inp"
    convert = ["-m", "cantera.yaml2ck", "--no-validate", "--overwrite"]
    run(cantera, *convert, "--mechanism", mechanism, original)
    # pyJac cannot read the units, which are its defaults anyway.
    mechanism.write_text(re.sub(r"(?m)^REACTIONS.*", "REACTIONS", mechanism.read_text()))
    # It also misreads Cantera's version, so it runs where Cantera is not installed.
    pyjac = install("pyjac", "pyjac==1.0.6", "setuptools")
    write_rates = ["-m", "pyjac", "--lang", "cuda", "--skip_jac"]
    run(pyjac, *write_rates, "--input", mechanism, "-b", "out", cwd=folder)
    (folder / "out/helper_cuda.h").touch()
    return compile_with_nvcc(PROGRAMS / "chemistry.cu", [f"-I{folder / 'out'}"], folder)
