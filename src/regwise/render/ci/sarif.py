"""The outcome of `check` as SARIF 2.1.0, for code scanning."""

import hashlib
import json
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from regwise.model.check import Check, Failure, Limited, Violation
from regwise.ptx.fingerprint import stable_name
from regwise.render.ci.locations import in_repository, locate
from regwise.render.words.check import HOW_TO_ACCEPT

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_RULES: dict[Limited, str] = {
    "blocks": "Fewer blocks of a kernel are resident than its budget or the baseline asks",
    "spills": "A kernel spills more than its budget or the baseline allows",
    "stack": "A kernel takes more stack than its budget or the baseline allows",
    "registers": "A kernel takes more registers than its budget allows",
}


def to_sarif(check: Check) -> str:
    rules = [
        {
            "id": measure,
            "shortDescription": {"text": text},
            "fullDescription": {"text": f"{text}."},
            "help": {"text": HOW_TO_ACCEPT},
        }
        for measure, text in _RULES.items()
    ]
    notes = [{"level": "note", "message": _message(note)} for note in check.notes]
    run = {
        "tool": {"driver": {"name": "regwise", "version": version("regwise"), "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notes}],
        "results": [_result(f, violation) for f in check.failures for violation in f.violations],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _result(failure: Failure, violation: Violation) -> dict[str, Any]:
    causes = failure.causes or ()
    why = f"; {causes[0].message}" if causes else ""
    kernel = {"name": failure.short_name, "decoratedName": failure.name, "kind": "function"}
    # It outlives a move of lines, so an alert stays the same alert.
    identity = f"{stable_name(failure.name)} {failure.arch} {violation.measure}"
    return {
        "ruleId": violation.measure,
        "ruleIndex": list(_RULES).index(violation.measure),
        "level": "error",
        "message": _message(f"{failure.short_name} ({failure.arch}): {violation.message}{why}"),
        "locations": [{**_location(*locate(failure)), "logicalLocations": [kernel]}],
        "relatedLocations": [
            {
                "id": number,
                **_location(in_repository(cause.place.file), cause.place.line),
                "message": _message(cause.message),
            }
            for number, cause in enumerate(causes, start=1)
            if cause.place and cause.place.file
        ],
        "partialFingerprints": {"regwiseKernel/v1": hashlib.sha256(identity.encode()).hexdigest()},
    }


def _location(file: str, line: int | None) -> dict[str, Any]:
    path = Path(file)
    artifact = {"uri": path.as_uri()} if path.is_absolute() else {"uri": quote(bytes(path))}
    region = {"region": {"startLine": line}} if line else {}
    return {"physicalLocation": {"artifactLocation": artifact, **region}}


def _message(text: str) -> dict[str, str]:
    """In a message `[text](target)` is a link and `{0}` a placeholder; C++ has both shapes."""
    text = re.sub(r"\[([^\[\]]*)\](?=\()", r"\\[\1\\]", text)
    return {"text": text.replace("{", "{{").replace("}", "}}")}
