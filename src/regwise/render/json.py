"""Any record as JSON on standard output."""

import sys

import msgspec


def print_json(record: object) -> None:
    """Write past the terminal console, which would wrap and colour it. Paths become strings."""
    encoded = msgspec.json.encode(record, enc_hook=str)
    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.format(encoded, indent=2) + b"\n")
    sys.stdout.buffer.flush()
