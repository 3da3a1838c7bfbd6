"""Write commands.md from the commands' help, and api.md from the public docstrings.

python docs/tools/make_reference.py [--check]

With --check, it writes nothing, and fails if either page is out of date.
"""

import dataclasses
import inspect
import re
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path, PurePath
from typing import Any

from pydantic import BaseModel
from typer.main import get_command

from labctl.cli.app import build_app
from labctl.workflows import Job

MODULES = ("labctl", "labctl.workflows", "calibration", "labctl.attacks", "labctl.ensembles")
MODULES += ("labctl.devices", "labctl.testing")
_MADE = "<!-- Written by docs/tools/make_reference.py. Edit the {}, and run that. -->"
_SHARED = ("--json", "--records")


def commands_page() -> Iterator[str]:
    yield from (_MADE.format("commands' help"), "# Commands")
    yield "This page has the help of every command, which `labctl COMMAND --help` prints too."
    commands = dict(sorted(_leaves(get_command(build_app()), "labctl")))
    yield _table(
        ("Command", "What it does"),
        [
            (f"[`{words}`](#{words.replace(' ', '-')})", _help_of(one).partition("\n\n")[0])
            for words, one in commands.items()
        ],
    )
    yield "Many commands share two options, which their tables leave out."
    shared = [one for one in commands["labctl train"].params if one.opts[0] in _SHARED]
    yield _table(("Option", "Default", "Meaning"), map(_option_row, shared))
    for words, command in commands.items():
        yield from (f"## {words}", _help_of(command))
        own = [one for one in command.params if one.opts[0] not in _SHARED]
        if own:
            yield _table(("Option", "Default", "Meaning"), map(_option_row, own))
        if also := [f"`{one.opts[0]}`" for one in command.params if one not in own]:
            yield f"It also takes {' and '.join(also)}."


def api_page() -> Iterator[str]:
    yield from (_MADE.format("docstrings"), "# Python names")
    yield "This page lists every public name. [From Python](python.md) shows how to use them."
    yield "\n".join(f"- [`{name}`](#{name.replace('.', '')})" for name in MODULES)
    for module in map(import_module, MODULES):
        yield from (f"## {module.__name__}", _doc_of(module))
        for name in sorted(module.__all__, key=lambda one: (one.lower(), one)):
            value = getattr(module, name)
            if inspect.isclass(value):
                yield from (f"### `{name}`", *_class_parts(value))
            elif inspect.isroutine(value):
                yield from (f"### `{name}()`", f"`{name}{_arguments(value)}`", _doc_of(value))
            elif not name.startswith("_"):
                kind = "type for annotations" if hasattr(value, "__origin__") else "constant"
                yield from (f"### `{name}`", f"This is a {kind}.")


def _leaves(command: Any, words: str) -> Iterator[tuple[str, Any]]:
    for name, inner in getattr(command, "commands", {}).items():
        yield from _leaves(inner, f"{words} {name}")
    if not hasattr(command, "commands"):
        yield words, command


def _help_of(command: Any) -> str:
    return inspect.cleandoc(command.help or "").replace("\b\n", "")


def _option_row(option: Any) -> tuple[str, str, str]:
    flags = ", ".join(f"`{flag}`" for flag in (*option.opts, *option.secondary_opts))
    if option.param_type_name == "argument":
        flags = f"`{option.metavar or option.name.upper()}`"
    default = "required" if option.required else _as_typed(option.default)
    return flags, default, getattr(option, "help", None) or ""


def _as_typed(default: Any) -> str:
    if isinstance(default, bool):
        return "on" if default else "off"
    return f"`{default}`" if isinstance(default, int | float | PurePath) or default else ""


def _class_parts(cls: type) -> Iterator[str]:
    ours = [base for base in cls.__mro__ if base.__module__.startswith(("labctl", "calibration"))]
    yield _doc_of(cls)
    notes = {}
    if issubclass(cls, Job) and cls is not Job:
        yield from _job_parts(cls)
        return
    if issubclass(cls, BaseModel) and cls.model_fields:
        fields = cls.model_fields.items()
        shown = (n if one.is_required() else f"{n}={_shown(one.default)}" for n, one in fields)
        yield f"`{cls.__name__}({', '.join(shown)})`"
        notes = _comments_in(ours) | {n: one.description for n, one in fields if one.description}
    elif dataclasses.is_dataclass(cls) or any("__init__" in vars(base) for base in ours):
        yield f"`{cls.__name__}{_arguments(cls)}`"
        notes = _comments_in(ours)
    members = [f"- `{name}`: {note}" for name, note in notes.items()]
    for name, member in list(vars(cls).items()):
        member = getattr(member, "__func__", member)
        is_hook = getattr(member, "__isabstractmethod__", False)
        if (is_hook or not name.startswith(("_", "model_"))) and _is_code(member):
            call = _arguments(member) if inspect.isfunction(member) else ""
            members.append(f"- `{name}{call}`: {' '.join(_doc_of(member).split())}".rstrip(": "))
    yield "\n".join(members)


def _job_parts(job: type[Job]) -> Iterator[str]:
    words = job.commands[0].words if job.commands else "sweep"
    link = f"[`labctl {words}`](commands.md#labctl-{words.replace(' ', '-')})"
    options, found = (
        ", ".join(f"`{name}`" for name in kind.model_fields) for kind in (job, job.result_type())
    )
    yield f"Its fields are the options of {link}: {options}."
    yield f"Its result has {found}. {_doc_of(job.result_type())}"


def _comments_in(classes: list[type]) -> dict[str, str]:
    """The comment above each field that has one."""
    source = "".join(map(inspect.getsource, reversed(classes)))
    found = re.findall(r"((?:^    # .*\n)+)    ([a-z]\w*):", source, re.M)
    return {name: " ".join(text.replace("    # ", "").split()) for text, name in found}


def _is_code(member: Any) -> bool:
    return inspect.isfunction(member) or type(member).__name__ in ("property", "cached_property")


def _doc_of(value: Any) -> str:
    text = inspect.cleandoc(value.__doc__ or "")
    # A dataclass with no docstring gets its signature as one.
    return "" if re.match(rf"{getattr(value, '__name__', '')}\(", text) else text


def _arguments(function: Any) -> str:
    """Names and plain defaults only, which read the same under any version of a library."""
    parts = []
    for one in inspect.signature(function).parameters.values():
        if one.name in ("self", "cls") or one.name.startswith("_"):
            continue
        if one.kind == one.KEYWORD_ONLY and not any(part.startswith("*") for part in parts):
            parts.append("*")
        stars = {one.VAR_POSITIONAL: "*", one.VAR_KEYWORD: "**"}.get(one.kind, "")
        default = "" if one.default is one.empty else f"={_shown(one.default)}"
        parts.append(f"{stars}{one.name}{default}")
    return f"({', '.join(parts)})"


def _shown(default: Any) -> str:
    if isinstance(default, PurePath):
        return repr(default.as_posix())
    is_plain = default is None or isinstance(default, int | float | str | tuple)
    return repr(default) if is_plain and len(repr(default)) < 60 else "…"


def _table(headings: tuple[str, ...], rows: Any) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    cells = ([" ".join((cell or "").replace("|", r"\|").split()) for cell in one] for one in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def main() -> None:
    for name, parts in (("commands.md", commands_page()), ("api.md", api_page())):
        path, text = Path(__file__).parents[1] / name, "\n\n".join(filter(None, parts)) + "\n"
        if "--check" not in sys.argv:
            path.write_text(text, "utf-8", newline="\n")
        elif path.read_text("utf-8") != text:
            sys.exit(f"docs/{name} is out of date. Run python docs/tools/make_reference.py.")


if __name__ == "__main__":
    main()
