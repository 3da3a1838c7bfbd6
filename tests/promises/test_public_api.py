"""What a program may rely on. A release may add lines to the list, and may not change any.

python -m tests.promises.test_public_api > tests/promises/public_api.txt
"""

import inspect
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel
from typer.main import get_command

from labctl.cli.app import app

MODULES = ("labctl", "labctl.attacks", "labctl.devices", "labctl.ensembles", "labctl.testing")
MODULES += ("calibration",)


def arguments(value):
    if isinstance(value, type) and issubclass(value, BaseModel):
        return f"({', '.join(f'{name}=' for name in value.model_fields)})"
    if not (inspect.isfunction(value) or inspect.isfunction(getattr(value, "__init__", None))):
        return ""
    found = inspect.signature(value).parameters.values()
    named = (
        "*" * (p.kind == p.KEYWORD_ONLY) + p.name + "=" * (p.default is not p.empty) for p in found
    )
    return f"({', '.join(name for name in named if not name.lstrip('*').startswith('_'))})"


def flags(command, path):
    for name, child in sorted(getattr(command, "commands", {}).items()):
        yield from flags(child, f"{path} {name}")
    if command.params:
        yield " ".join(
            [path, *(name for p in command.params for name in p.opts + p.secondary_opts)]
        )


def listing():
    for module in map(import_module, MODULES):
        for name in sorted(module.__all__):
            yield f"{module.__name__}.{name}{arguments(getattr(module, name))}"
    yield from flags(get_command(app), "$ labctl")


def test_the_public_names_arguments_and_flags_are_those_listed():
    assert list(listing()) == Path(__file__).with_name("public_api.txt").read_text().splitlines()


def test_importing_labctl_loads_nothing_heavy_and_none_of_the_other_packages():
    names = {"torch", "PySide6", "numpy", "calibration", "gui", "drivers", "sim_backends"}
    script = f"import sys, labctl; print(*{names} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b""


if __name__ == "__main__":
    print(*listing(), sep="\n")
