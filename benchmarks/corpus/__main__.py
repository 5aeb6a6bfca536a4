"""Generate the named entries, or all of them, and print where they are."""

import argparse
import shlex
import sys

from benchmarks.corpus.sources import GENERATORS, load
from regwise.model.errors import RegwiseError


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.corpus", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(GENERATORS))
    status = 0
    for name in parser.parse_args().names or GENERATORS:
        try:
            entry = load(name)
        except RegwiseError as error:
            print(f"{name}: {error}", file=sys.stderr)
            status = 2
            continue
        print(f"{name}\n  ptx     {entry.ptx}")
        print(f"  ptxas   {entry.recipe.ptxas} -arch={entry.recipe.arch}", flush=True)
        if entry.source:
            print(f"  source  {shlex.join([str(entry.source), *entry.flags])}", flush=True)
    return status


sys.exit(main())
