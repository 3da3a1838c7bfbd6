"""Which widget edits which kind of field."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from annotated_types import Ge, Gt, Le, Lt

from gui.forms.declared import Declared
from gui.forms.paths import FileList, PathField
from gui.forms.typed import TypedLine
from gui.session import Session
from gui.widgets.fields import Choice, Line, Number, Switch
from labctl.core.options.fields import Choices

# Each has `get` and `put` for a value that JSON can hold, `on_edit`, and a `problem`.
Editor = Choice | FileList | Line | Number | PathField | Switch
_MOST = 2**32 - 1


class ValueChoice(Choice):
    """A choice among values of any type, each with its words. The key of None is ""."""

    def __init__(self, declared: Declared, words: Mapping[Any, str]) -> None:
        super().__init__(declared.tip)
        self._declared = declared
        self.offer_values(words)

    def offer_values(self, words: Mapping[Any, str]) -> None:
        unset = {None: self._declared.hint} if self._declared.may_be_none else {}
        offered = {**unset, **words}
        self._values = {self._declared.as_text(value): value for value in offered}
        self.offer(dict(zip(self._values, offered.values(), strict=True)))

    def get(self) -> Any:
        return self._values.get(self.key)

    def put(self, value: Any) -> None:
        super().put(self._declared.as_text(value))


def editor_for(session: Session, declared: Declared) -> Editor:
    """It shows the field's default."""
    editor = _empty_editor(session, declared)
    editor.put(declared.default)
    return editor


def _empty_editor(session: Session, declared: Declared) -> Editor:
    kind = declared.kind
    if choices := declared.mark(Choices):
        return ValueChoice(declared, choices.words)
    if get_origin(kind) is Literal:
        return ValueChoice(declared, {value: str(value) for value in get_args(kind)})
    if kind is bool:
        if declared.may_be_none:
            return ValueChoice(declared, {True: "yes", False: "no"})
        return Switch(declared.title, declared.tip)
    if kind is Path:
        return PathField(session, declared)
    if get_origin(kind) in (tuple, list) and get_args(kind)[0] is Path:
        return FileList(session, declared)
    if kind is int and (limits := _limits(declared)):
        can_be_empty = declared.may_be_none or declared.info.is_required()
        unset = declared.hint if can_be_empty else ""
        return Number(declared.tip, limits, None, declared.unit, unset=unset)
    return TypedLine(declared)


def _limits(declared: Declared) -> tuple[int, int] | None:
    """Those of a whole number. With no least one, a spin box has nowhere to start."""
    least: Any = None
    most: Any = _MOST
    for limit in declared.info.metadata:
        match limit:
            case Ge(ge=bound):
                least = bound
            case Gt(gt=int(bound)):
                least = bound + 1
            case Le(le=bound):
                most = bound
            case Lt(lt=int(bound)):
                most = bound - 1
    return None if least is None else (least, most)
