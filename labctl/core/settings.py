"""The base of every value that is written to a file and read back."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from labctl.core import limits
from labctl.core.errors import InputError

BACKSLASH_ADVICE = r"Put a Windows path in single quotes, as in 'C:\Thorlabs'"
# What is often wrong with a file that was typed, or pasted from a page.
_SLIPS = {
    r'(?m)^[^#\n]*= *"[^"\n]*\\': BACKSLASH_ADVICE,
    r"(?m)^[^#'\"\n]*[“”‘’]": "It has curly quotes. Type straight ones",
    r"(?m)^\s*```": "It has a page's code fence. Delete the lines that begin with ```",
    r"(?m)^[^#\n]*[\xa0\u2000-\u200b\u202f\u3000]": (
        "It has no-break or other special spaces, as text from a page does. Type plain ones"
    ),
}
# A key of very many dotted parts costs the parser time and memory with the square of their number.
_ENDLESS_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+){200}""")


class Settings(BaseModel):
    """Frozen and validated. An unknown key is an error, since it is usually a typing slip."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any], where: str) -> Self:
        """Validate `values`, or raise an InputError that names each bad key in `where`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problems = "; ".join(_describe(problem) for problem in error.errors())
            raise InputError(f"{where}: {problems}") from error

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some fields changed."""
        return self.parse({**dict(self), **changes}, type(self).__name__)


def read_toml(path: Path | str, where: str) -> dict[str, Any]:
    """Of format version 1."""
    text = re.sub("\r\n?", "\n", limits.read_text(path, where))
    if _ENDLESS_KEY.search(text):
        raise InputError(f"{where} has tables nested more than {limits.NESTING} deep.")
    try:
        values = limits.parse_nested(tomllib.loads, text, where)
    except InputError:
        raise
    except ValueError as error:
        advice = "".join(f" {words}." for slip, words in _SLIPS.items() if re.search(slip, text))
        raise InputError(f"{where} is not valid TOML: {error}.{advice}") from error
    version = values.get("format_version", 1)
    if isinstance(version, str) and re.fullmatch(r"\d{1,9}", version.strip()):
        version = values["format_version"] = int(version)
    if isinstance(version, int) and version > 1:
        raise InputError(f"{where} has format version {version}. Update labctl to open it.")
    return values


def _describe(problem: Mapping[str, Any]) -> str:
    key = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        return f"unknown key '{key}'"
    if problem["type"] == "missing":
        return f"'{key}' is missing"
    message = problem["msg"].removeprefix("Value error, ")
    return f"'{key}' is {problem['input']!r}: {message}" if key else message
