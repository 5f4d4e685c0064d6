"""Makes a failed `pip install` say which packages there are."""

import os
import sys
from importlib.metadata import distributions
from types import ModuleType


def explain_failures(install: ModuleType) -> None:
    # A box sets this. The build of an image does not, and has a network.
    if "PIP_NO_INDEX" not in os.environ:
        return
    main = install.InstallCommand.main

    def main_with_advice(command: object, args: list[str]) -> int:
        status: int = main(command, args)
        if status != 0:
            print("This sandbox has no network, so pip cannot download anything.", file=sys.stderr)
            print("Its packages include:", ", ".join(_requested_names()), file=sys.stderr)
        return status

    install.InstallCommand.main = main_with_advice


def _requested_names() -> list[str]:
    return sorted({each.name.lower() for each in distributions() if each.read_text("REQUESTED") is not None})
