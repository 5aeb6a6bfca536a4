"""Judge the names of spilled values in generated kernels, whose truth is known by construction.

    python -m benchmarks.naming_accuracy [--first SEED] [--count N] [--verbose]

Seeds below 1000 were used in developing the method; the default seeds were not. A value whose
instruction carries no tag, such as a pointer or a loop counter, is counted but cannot be judged.
Exits with 1 unless 95% of the others are right and under 0.5% of the certain names are wrong.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.naming_accuracy.judge import judge


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=1000)
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--verbose", action="store_true", help="list every value that is not right")
    arguments = parser.parse_args()
    grades, certain = Counter(), Counter()
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(arguments.first, arguments.first + arguments.count):
            for verdict in judge(seed, Path(folder)):
                grades[verdict.grade] += 1
                certain[verdict.grade] += verdict.is_certain
                if arguments.verbose and verdict.grade != "right":
                    grade, name, truth, instruction = verdict
                    given = name and name.phrase + "?" * (not name.certain)
                    print(f"{seed} {grade}: {given}, not {truth}: {instruction}", flush=True)
    judged = grades.total() - grades["unjudged"]
    sure = certain.total() - certain["unjudged"]
    print(f"{grades.total()} spilled values in {arguments.count} kernels, {judged} with a tag")
    for grade in ("right", "vague", "wrong"):
        print(f"{grade:8}{grades[grade]:6} {grades[grade] / judged:7.1%}")
    print(f"certain {sure:6} {sure / judged:7.1%}, of which wrong: {certain['wrong']}")
    return int(grades["right"] < 0.95 * judged or certain["wrong"] >= 0.005 * sure)


if __name__ == "__main__":
    sys.exit(main())
