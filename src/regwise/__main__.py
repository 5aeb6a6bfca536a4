"""Where `regwise` and `python -m regwise` begin."""

import atexit
import gc
import sys

from regwise.storage.interruption import exit_on_interrupt


def main() -> None:
    exit_on_interrupt()
    _suit_the_interpreter()
    # Only now, so that Ctrl-C is quiet during the imports too.
    from regwise.cli.main import main as run_command

    run_command()


def _suit_the_interpreter() -> None:
    # The analyses make millions of objects that live to the end, where they need no collecting.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # A thread that reads a tool's output waits this long for each 32 kB while another computes.
    sys.setswitchinterval(0.0005)


if __name__ == "__main__":
    main()
