"""The forms' values, kept from one start of the window to the next."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any

from PySide6.QtCore import QObject, QTimer

from gui.forms.editors import Editor
from gui.forms.spec_form import SpecForm
from gui.pages.page import Page
from gui.session import Session

# Often enough that a crash loses next to nothing.
_SAVING_MS = 3000


class FormMemory(QObject):
    """It keeps only what differs from the defaults, so that a better default reaches everyone."""

    def __init__(self, session: Session, pages: Sequence[Page]) -> None:
        super().__init__(session)
        self._session = session
        self._fields = {
            page.title: dict(_fields_in({name: attrgetter(name)(page) for name in page.remembered}))
            for page in pages
        }
        self._defaults = {title: self._values(title) for title in self._fields}
        self._take_folder()
        session.folder_changed.connect(self._change_folder)
        timer = QTimer(self, interval=_SAVING_MS)
        timer.timeout.connect(self.save)
        timer.start()

    def key(self, title: str) -> str:
        """Where a page's values lie in the settings."""
        return f"forms/{hashlib.sha256(bytes(self._folder)).hexdigest()[:12]}/{title}"

    def save(self) -> None:
        for title in self._fields:
            if (changed := self._changed(title)) != self._saved[title]:
                self._saved[title] = changed
                self._session.settings.setValue(self.key(title), json.dumps(changed))

    def reset(self, page: Page) -> None:
        self._fill(page.title, self._defaults[page.title])
        self._session.changed.emit()

    def _change_folder(self) -> None:
        if self._session.folder != self._folder:
            self.save()
            for title, defaults in self._defaults.items():
                self._fill(title, defaults)
            self._take_folder()

    def _take_folder(self) -> None:
        """Each work folder has its own values, so that a copy never names the original's files."""
        session = self._session
        self._folder = session.folder
        for title in self._fields:
            # A settings file that was edited by hand must not keep the window from opening.
            with suppress(ValueError, TypeError):
                self._fill(title, json.loads(str(session.settings.value(self.key(title), "{}"))))
        self._saved = {title: self._changed(title) for title in self._fields}
        if titles := [title for title, changed in self._saved.items() if changed]:
            session.say(
                f"These pages have their settings of last time: {', '.join(titles)}. "
                "The View menu resets a page's settings."
            )

    def _values(self, title: str) -> dict[str, Any]:
        return {name: field.get() for name, field in self._fields[title].items()}

    def _changed(self, title: str) -> dict[str, Any]:
        defaults = self._defaults[title]
        return {name: one for name, one in self._values(title).items() if one != defaults[name]}

    def _fill(self, title: str, values: Mapping[str, Any]) -> None:
        for name, field in self._fields[title].items():
            if name in values:
                field.put(values[name])


def _fields_in(part: Any, name: str = "") -> Iterator[tuple[str, Editor]]:
    if isinstance(part, Editor):
        yield name, part
    elif isinstance(part, SpecForm):
        yield from _fields_in(part.editors, name)
    else:
        for key, inner in part.items() if isinstance(part, Mapping) else enumerate(part):
            yield from _fields_in(inner, f"{name}.{key}".lstrip("."))
