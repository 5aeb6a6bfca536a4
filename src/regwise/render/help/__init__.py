"""The longer text on each finding. `CODE.txt` holds a line that sums it up, then the rest."""

import difflib
from importlib.resources import files

from rich.text import Text

from regwise.model.errors import RegwiseError
from regwise.render.console import stdout


def read_texts() -> dict[str, str]:
    """By code, in the order of the alphabet."""
    found = (file for file in files(__name__).iterdir() if file.name.endswith(".txt"))
    return dict(sorted((f.name.removesuffix(".txt"), f.read_text("utf-8")) for f in found))


def print_codes() -> None:
    texts = read_texts()
    width = max(map(len, texts)) + 2
    for code, text in texts.items():
        stdout.print(Text.assemble((code.ljust(width), "bold"), text.partition("\n")[0]))
    stdout.print(Text.assemble(("\nnext: ", "cyan"), "regwise help CODE"))


def print_text(code: str) -> None:
    texts = read_texts()
    if code not in texts:
        within = [known for known in texts if code.lower() in known]
        close = dict.fromkeys([*within, *difflib.get_close_matches(code.lower(), texts)])
        raise RegwiseError(
            f"no finding has the code {code!r}",
            help=f"did you mean {' or '.join(close)}?"
            if code and close
            else "`regwise help` lists the codes, and `regwise --help` the commands",
        )
    summary, _, rest = texts[code].partition("\n")
    stdout.print(Text(f"{code}: {summary}", "bold"))
    stdout.print(rest.rstrip("\n"))
