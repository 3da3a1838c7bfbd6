"""The attacks that exist, by name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from typing import TypeVar

from labctl.attacks.problem import AttackProblem
from labctl.core.errors import InputError
from labctl.models.input_modes import InputMode, Inputs

AttackT = TypeVar("AttackT", bound=Callable[[AttackProblem], Inputs])

_BUILT_IN = ("cfgsm", "greedy", "robust", "universal", "black_box", "moves")


@dataclass(frozen=True)
class Method:
    function: Callable[[AttackProblem], Inputs]
    input_mode: InputMode
    needs_budget: bool


_methods: dict[str, Method] = {}


def register_attack(
    name: str, input_mode: InputMode = "binary", needs_budget: bool = False
) -> Callable[[AttackT], AttackT]:
    """A decorator that offers an attack to the commands, the window and `Attack`."""

    def register(function: AttackT) -> AttackT:
        _methods[name] = Method(function, input_mode, needs_budget)
        return function

    return register


def attack_names(input_mode: InputMode | None = None) -> list[str]:
    """All, or those for one kind of input. labctl's own come first, beginning with the paper's."""
    _load()
    ours = [f"{__package__}.{module}" for module in _BUILT_IN]

    def place(name: str) -> int:
        module = _methods[name].function.__module__
        return ours.index(module) if module in ours else len(ours)

    names = (name for name, one in _methods.items() if input_mode in (None, one.input_mode))
    return sorted(names, key=place)


def method_named(name: str) -> Method:
    _load()
    if name not in _methods:
        raise InputError(f"There is no attack '{name}'. Choose one of {', '.join(attack_names())}.")
    return _methods[name]


@cache
def _load() -> None:
    for module in _BUILT_IN:
        import_module(f"{__package__}.{module}")
    for entry in entry_points(group="labctl.attacks"):
        entry.load()
