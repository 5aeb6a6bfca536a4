"""A template, with its styles, scripts and data, as one file.

Names, paths and source are the user's. The templates escape them; data for the scripts goes in as
base64, and the scripts put it only into text nodes. Should either fail, the page's content security
policy still lets no other script run and nothing be loaded.
"""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path, PurePath

import jinja2
from markupsafe import Markup

from regwise.hardware.terms import in_terms
from regwise.render.console import stderr
from regwise.render.words.occupancy import describe_occupancy, describe_steps
from regwise.render.words.units import counted, duration, figure
from regwise.storage.atomic import write_atomically
from regwise.storage.text import harmless
from regwise.toolchain.abridging import abridge, abridge_each


def write_page(path: Path, name: str, scripts: Sequence[str] = (), **context: object) -> None:
    """`name` is that of the template and of its own style sheet."""
    style = _static("page.css") + _static(f"{name}.css")
    script = "".join(_static(f"{each}.js") for each in ("dom", "page", *scripts))
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    template = _environment().get_template(f"{name}.html")
    text = template.render(context, style=Markup(style), script=Markup(script), policy=policy)
    write_atomically(path, harmless(text).encode())
    stderr.print(f"wrote {path}")


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        abridge=abridge,
        abridge_each=abridge_each,
        basename=lambda path: PurePath(path).name or path,
        counted=counted,
        duration=duration,
        figure=figure,
        in_terms=lambda words, language: in_terms(language, words),
        occupancy=describe_occupancy,
        percent=lambda share: f"{share:.0%}",
        prose=_prose,
        steps=describe_steps,
    )
    return environment


def _static(name: str) -> str:
    return (files(__package__) / "static" / name).read_text("utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _prose(words: str) -> Markup:
    """What stands in backquotes is code."""
    parts = enumerate(words.split("`"))
    return Markup().join(Markup("<code>{}</code>").format(p) if n % 2 else p for n, p in parts)
