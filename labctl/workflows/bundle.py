"""One archive with what a report of a fault needs, and with nothing that names its user."""

import getpass
import io
import json
import logging
import os
import platform
import re
import sys
import traceback
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import tomli_w
from PIL import Image

from labctl.bench import BenchConfig
from labctl.core import files
from labctl.core.errors import LabctlError
from labctl.core.settings import read_toml
from labctl.core.version import __version__
from labctl.runs import Runner
from labctl.runs.events import Counts, Event, FrameGrabbed
from labctl.workflows.fields import BenchSource

_DAYS_OF_LOGS = 3
_WITHHELD = "[withheld]"
_SECRET_WORDS = "password|passwd|passphrase|pwd|secret|token|credential|auth|key|login|user"
_SECRET_NAME = rf"[\w-]*(?:{_SECRET_WORDS})[\w-]*"
_VALUE = r"""\\?"[^"\n]*"|'[^'\n]*'|(?:bearer |basic )?[^\s,;&"'}]+"""
_SECRET_VALUE = re.compile(rf"""(?i)(\b{_SECRET_NAME}\\?["']?\s*[=:]\s*)(?:{_VALUE})""")
_LOGIN_IN_ADDRESS = re.compile(r"(?<=://)[^/\s]+@")
# Anyone's, with its separators doubled or not. A name on Windows may have spaces.
_HOME = re.compile(
    r"""(?i)(?:[a-z]:)?[\\/]+(?:home|users)[\\/]+(?:[^\\/\n"']+(?=[\\/])|[^\\/\s"']+)"""
)


class Bundle:
    """Texts and camera frames, by their names in the archive. It starts with the versions."""

    def __init__(self, bench: BenchSource | None, logs: Path | None = None) -> None:
        """`logs` is the window's folder of them, if that is not in its usual place."""
        self.frames: dict[str, Counts] = {}
        python = f"Python {platform.python_version()}, {platform.platform()}"
        packages = sorted(f"{one.name}=={one.version}" for one in metadata.distributions())
        self.texts = {
            "about.txt": f"labctl {__version__}, {python}",
            "packages.txt": "\n".join(packages),
        }
        self._secrets: list[str] = []
        if bench is not None:
            self.texts["bench.toml"] = self._bench_text(bench)
        for log in sorted((logs or _window_logs()).glob("*.log"))[-_DAYS_OF_LOGS:]:
            self.copy(f"logs/{log.name}", log)

    def copy(self, name: str, path: Path) -> None:
        """Add a text file. One that cannot be read may be the very fault, so it stops nothing."""
        with suppress(OSError):
            self.texts[name] = path.read_text("utf-8", errors="replace")

    @contextmanager
    def listening(self, runner: Runner) -> Iterator[None]:
        """Keep what the block says and any error, its last frame, and every so often another."""
        log, count = io.StringIO(), 0

        def keep(update: object) -> None:
            nonlocal count
            if isinstance(update, Event):
                print(update, file=log)
            elif isinstance(update, FrameGrabbed):
                count += 1
                name = f"{count:03}" if count in (1, 4, 16, 64) else "last"
                self.frames[f"frames/{name}.png"] = update.counts

        handler = logging.StreamHandler(log)
        logging.getLogger().addHandler(handler)
        runner.sinks.append(keep)
        try:
            yield
        except Exception:
            traceback.print_exc(file=log)
            raise
        finally:
            runner.sinks.remove(keep)
            logging.getLogger().removeHandler(handler)
            self.texts["log.txt"] = log.getvalue()

    @property
    def names(self) -> list[str]:
        """Of all that it holds."""
        return ["contents.txt", *sorted([*self.texts, *self.frames])]

    def write(self, path: Path) -> Path:
        """Say where it went."""
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("contents.txt", "\n".join(self.names))
            for name, text in self.texts.items():
                archive.writestr(name, text if name == "packages.txt" else self._anonymous(text))
            for name, counts in self.frames.items():
                Image.fromarray(counts).save(picture := io.BytesIO(), "PNG")
                archive.writestr(name, picture.getvalue())
        return files.write_export(path, content.getvalue())

    def _bench_text(self, bench: BenchSource) -> str:
        """Written afresh, since a comment could hold anything."""
        if isinstance(bench, BenchConfig):
            values = bench.model_dump(mode="json", exclude_none=True)
        else:
            try:
                values = read_toml(bench, "The bench file")
            except (LabctlError, OSError):
                return "# The bench file cannot be read, so it cannot be cleared of secrets."
        return tomli_w.dumps(self._without_secrets(values))

    def _without_secrets(self, value: Any, is_secret: bool = False) -> Any:
        """Each secret is noted, because a driver's error may repeat it."""
        if isinstance(value, Mapping):
            return {
                key: self._without_secrets(
                    one, is_secret or bool(re.fullmatch(_SECRET_NAME, key, re.I))
                )
                for key, one in value.items()
            }
        if isinstance(value, list):
            return [self._without_secrets(one, is_secret) for one in value]
        if not is_secret or isinstance(value, bool):
            return value
        self._secrets.append(str(value))
        return _WITHHELD

    def _anonymous(self, text: str) -> str:
        home = Path.home()
        names = [*self._secrets, home.name, platform.node()]
        with suppress(OSError, KeyError):  # A container's user may have no name.
            names.append(getpass.getuser())
        for name in names:  # JSON spells Müller as M\u00fcller.
            text = text.replace(json.dumps(name)[1:-1], name)
        if len(home.parts) > 1:
            text = re.sub(
                r"[\\/]+".join(map(re.escape, re.split(r"[\\/]", str(home)))), "~", text, flags=re.I
            )
        text = _LOGIN_IN_ADDRESS.sub("", _HOME.sub("~", text))
        text = _SECRET_VALUE.sub(rf'\1"{_WITHHELD}"', text)
        for name in sorted(filter(None, names), key=len, reverse=True):
            text = re.sub(rf"(?i)(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])", _WITHHELD, text)
        return text


def _window_logs() -> Path:
    """They lie beside Qt's settings."""
    folder = os.environ.get("APPDATA" if sys.platform == "win32" else "XDG_CONFIG_HOME")
    return Path(folder or Path.home() / ".config", "labctl", "logs")
