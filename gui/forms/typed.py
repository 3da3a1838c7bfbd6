"""Lines in which a value is typed, and is checked by its own declaration."""

from collections.abc import Callable
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from gui.forms.declared import Declared
from gui.widgets.fields import Line


class TypedLine(Line):
    """For text, lists and real numbers. It takes 5.32e-7, which a spin box would round to 0."""

    def __init__(self, declared: Declared, tip: str = "") -> None:
        self._declared = declared
        self._adapter: TypeAdapter[Any] = TypeAdapter(
            declared.info.rebuild_annotation(), config=ConfigDict(allow_inf_nan=False)
        )
        super().__init__(tip or declared.tip, hint=declared.hint, check=self._problem_with)
        self.label = f"{declared.title} ({declared.unit})" if declared.unit else declared.title

    def get(self) -> Any:
        """As a file holds it, or None if it is empty. A wrong text comes back as it is."""
        text = self.text().strip()
        if not text:
            return None
        return text if self.problem else self._parsed(text)

    def put(self, value: Any) -> None:
        self.setText(self._declared.as_text(value))

    def _parsed(self, text: str) -> Any:
        try:
            value = self._adapter.validate_python(text)
        except ValidationError:
            if not (text.startswith(("[", "{")) or text.isdecimal()):
                raise
            value = self._adapter.validate_json(text)
        return self._adapter.dump_python(value, mode="json")

    def _problem_with(self, text: str) -> str:
        try:
            if text:
                self._parsed(text)
        except ValidationError as error:
            message = error.errors()[0]["msg"].removeprefix("Value error, ")
            return f"{message[0].upper()}{message[1:]}."
        return ""


class OptionLine(TypedLine):
    """One of a bench file's keys."""

    def __init__(self, key: str, info: FieldInfo, value: Any, edited: Callable[[], None]) -> None:
        tip = f"{info.description or ''} It is “{key}” in the bench file. Empty is the default."
        super().__init__(declared := Declared(key, info), tip.strip())
        if not info.is_required():
            self.setPlaceholderText(declared.as_text(declared.default) or "automatic")
        self.put(value)
        self.on_edit(edited)

    def _problem_with(self, text: str) -> str:
        if not text and self._declared.info.is_required():
            return "This driver needs it."
        return super()._problem_with(text)


def typed_values(lines: dict[str, OptionLine]) -> dict[str, Any]:
    return {key: line.get() for key, line in lines.items() if line.text().strip()}


def first_problem(owner: str, lines: dict[str, OptionLine]) -> str:
    return next((f"{owner}, {key}: {one.problem}" for key, one in lines.items() if one.problem), "")
