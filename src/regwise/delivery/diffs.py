"""A unified diff that `patch -p1` and `git apply` take, whatever bytes the file holds."""

import difflib
import io
import os


def unified_diff(path: str, old: bytes, new: bytes) -> bytes:
    # Without the tab, patch would end the name at its first space.
    name = os.fsencode(path) + (b"\t" if " " in path else b"")
    before, after = (io.BytesIO(content).readlines() for content in (old, new))
    lines = difflib.diff_bytes(difflib.unified_diff, before, after, b"a/" + name, b"b/" + name)
    return b"".join(
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
        for line in lines
    )
