"""What the shims start, with the name of a hook and its arguments."""

import sys

from regwise.storage.interruption import exit_on_interrupt

if __name__ == "__main__":
    exit_on_interrupt()
    # Only now, so that Ctrl-C is quiet during the imports too.
    from regwise.launcher.hooks import run_hook

    run_hook(sys.argv[1], sys.argv[2:])
