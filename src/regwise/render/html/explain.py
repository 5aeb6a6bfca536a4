"""The page of `explain`."""

from pathlib import Path

from regwise.model.atlas import Atlas
from regwise.render.html.packing import pack
from regwise.render.html.page import write_page
from regwise.render.words.memory import describe_shared, describe_spills, describe_stack
from regwise.render.words.remedies import describe_compiled

_SCRIPTS = (
    *("unpack", "list", "selection", "owners", "axis", "spans", "readout"),
    *("pressure", "lifetimes", "panes", "explain"),
)


def write_atlas(atlas: Atlas, path: Path) -> None:
    write_page(
        path,
        "explain",
        _SCRIPTS,
        report=atlas.report,
        maps=atlas.maps,
        pack=pack,
        describe_compiled=describe_compiled,
        describe_shared=describe_shared,
        describe_spills=describe_spills,
        describe_stack=describe_stack,
    )
