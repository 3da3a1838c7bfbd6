"""A form for any job, made from its fields' types, defaults, limits, marks and help."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from gui.forms.declared import Declared
from gui.forms.editors import Editor, ValueChoice, editor_for
from gui.forms.typed import TypedLine
from gui.session import Session
from gui.widgets.fields import Switch
from labctl.workflows import Job


class SpecForm:
    """The fields of a job that a page shows, in its order. `form[name]` is a field's widget."""

    def __init__(
        self,
        session: Session,
        kind: type[Job],
        *names: str,
        starts: Mapping[str, Any] = {},
        offered: Collection[str] = (),
        spare: Collection[str] = (),
    ) -> None:
        """`starts` are first values that suit the window better than the defaults.

        The page calls `offer` with the choices of the `offered` fields. It has values of its own
        for the `spare` ones, which may therefore stay empty.
        """
        self._declared = {name: Declared(name, kind.model_fields[name]) for name in names}
        self._spare = spare
        self.editors: dict[str, Editor] = {
            name: ValueChoice(one, {}) if name in offered else editor_for(session, one)
            for name, one in self._declared.items()
        }
        for name, value in starts.items():
            self.editors[name].put(value)
        self.on_edit(session.changed.emit)

    def __getitem__(self, name: str) -> Any:
        return self.editors[name]

    def lines(self, *names: str) -> list[Any]:
        """For a `Group`: those fields or all of them, each with its label."""
        return [self._line(name) for name in names or self.editors]

    def offer(self, name: str, choices: Iterable[str]) -> None:
        """Replace the choices of an `offered` field."""
        self[name].offer_values({choice: choice for choice in choices})

    def value(self) -> dict[str, Any]:
        """Each field's. An empty one is None or, where that cannot be, is left to its default."""
        values = {name: editor.get() for name, editor in self.editors.items()}
        return {
            name: value
            for name, value in values.items()
            if value is not None or self._declared[name].may_be_none
        }

    def set_value(self, spec: Job) -> None:
        """Show those of the spec's fields that the form has."""
        for name, value in spec.model_dump(mode="json").items():
            if name in self.editors:
                self.editors[name].put(value)

    @property
    def problem(self) -> str:
        """The first thing that is wrong or missing, or nothing."""
        for name, declared in self._declared.items():
            if problem := self.editors[name].problem:
                return f"{declared.title}: {problem}"
            is_needed = declared.info.is_required() and name not in self._spare
            if is_needed and self.editors[name].get() is None and not declared.may_be_none:
                return f"Fill in “{declared.title}”. {declared.info.description or ''}".strip()
        return ""

    def on_edit(self, act: Callable[[], object]) -> None:
        """Call `act` whenever the user changes a field."""
        for editor in self.editors.values():
            editor.on_edit(act)

    def _line(self, name: str) -> Any:
        editor = self.editors[name]
        if isinstance(editor, Switch):
            return editor
        return editor.label if isinstance(editor, TypedLine) else self._declared[name].title, editor
