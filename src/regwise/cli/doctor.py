"""`regwise doctor`: the tools, driver and GPUs found, and how to mend what is wrong."""

from regwise.cli.options import JsonOption


def doctor(json: JsonOption = False) -> None:
    """Check the tools, driver and GPU, and say how to mend them."""
    from regwise.diagnosis import checks
    from regwise.render.json import print_json
    from regwise.render.terminal.doctor import print_diagnosis

    diagnosis = checks.doctor()
    if json:
        print_json(diagnosis)
    else:
        print_diagnosis(diagnosis)
