"""A model's recipe: what it was trained for, which any further training goes on with."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from labctl.core.errors import InputError
from labctl.core.options.defence import DefenceSettings
from labctl.core.options.fields import InputMode, Propagator
from labctl.core.options.training import TrainingSettings
from labctl.runs import Runner

if TYPE_CHECKING:
    from labctl.models.model import Model
    from labctl.training import Training

_ALL_LEVELS = 256


def _unless_inherited(name: str) -> Any:
    info = TrainingSettings.model_fields[name]
    default = f"By default it is {info.default}, or that of the model to start from."
    return Field(default=None, description=f"{info.description} {default}")


class TrainingOptions(TrainingSettings):
    """The training settings of a job that may start from a model."""

    input_mode: InputMode | None = _unless_inherited("input_mode")  # type: ignore[assignment]
    propagator: Propagator | None = _unless_inherited("propagator")  # type: ignore[assignment]
    readout: Literal["none", "linear"] | None = _unless_inherited("readout")  # type: ignore[assignment]

    def training_settings(
        self, start: "Model | None" = None, may_change: tuple[str, ...] = ()
    ) -> TrainingSettings:
        """With the recipe of `start`. Raises InputError for an option that goes against that."""
        values = {name: getattr(self, name) for name in TrainingSettings.model_fields}
        given = {
            name: value
            for name, value in values.items()
            if value != TrainingOptions.model_fields[name].default
        }
        recipe = {} if start is None else recipe_of(start)
        for name, theirs in recipe.items():
            theirs = _ALL_LEVELS if name == "grey_levels" and theirs is None else theirs
            if given.get(name, theirs) != theirs and name not in may_change:
                raise InputError(
                    f"The model to start from has {name} = {theirs}, and keeps that. Leave out "
                    f"--{name.replace('_', '-')}, or make a new model from the beginning."
                )
        return TrainingSettings.parse(recipe | given, "The options")


def recipe_of(model: "Model") -> dict[str, Any]:
    """The training settings that make it the kind of model that it is."""
    return {
        "propagator": model.propagator,
        "input_mode": model.input_mode,
        "differential": model.differential,
        "readout": "none" if model.readout is None else "linear",
        "readout_detectors": None if model.readout is None else len(model.detectors),
        "grey_levels": model.history.get("settings", {}).get("grey_levels"),
    }


def train_and_keep_defence(runner: Runner, params: "Training") -> "Model":
    """Train. Plain steps wear a defence away, so a defended start's defence is then repeated."""
    from labctl.training import train

    model = runner.run(train, None, params)
    if params.start is None or not (then := params.start.history.get("defended")):
        return model
    from labctl.attacks import Defence, defend

    known = {name: value for name, value in then.items() if name in DefenceSettings.model_fields}
    settings = DefenceSettings.parse(known, "The model's defence")
    return runner.run(defend, None, Defence(model, params.images, settings))
