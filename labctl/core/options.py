"""The settings of sweeps, training, fine-tuning, defence and pruning, each with its help text.

The command line builds its options from these, so this module must stay quick to import.
"""

import itertools
import math
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from labctl.core.settings import Settings

InputMode = Literal["binary", "grey", "phase"]
Propagator = Literal["aperture", "convolutional", "spectral"]

Seed = Annotated[int, Field(ge=0, description="The seed of every random choice.")]
ComputeDevice = Annotated[
    Literal["auto", "cpu", "cuda"],
    Field(description="Where to compute. With auto, a GPU is used if there is one."),
]
Photons = Annotated[float | None, Field(ge=1, le=1e15)]
_Steps = Annotated[int, Field(ge=1, description="The number of steps of gradient descent.")]
_Rate = Annotated[float, Field(gt=0, description="Adam's peak rate, in radians for each step.")]

# The most that a read-out does for each image, unless more detectors are asked for.
_MULTIPLY_ADDS = 1000
_WHITENING = 0.7


class _Stored(Settings):
    """Pools and checkpoints compare their stored settings, so later ones are named only if set."""

    _later: ClassVar[tuple[str, ...]]

    @model_serializer(mode="wrap")
    def _as_released(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields = type(self).model_fields
        unset = {key for key in self._later if getattr(self, key) == fields[key].default}
        return {key: value for key, value in dump(self).items() if key not in unset}


class Plan(NamedTuple):
    """The training settings whose defaults depend on the job, with those defaults filled in."""

    basis_steps: int
    components: int
    exact_steps: int
    learning_rate: float


class TrainingSettings(_Stored):
    """How `train` finds masks. None stands for a default that suits the method and the labels."""

    _later: ClassVar = ("readout", "readout_detectors", "grey_levels", "effort", "warp")

    method: Literal["fast", "gumbel"] = Field(
        default="fast", description="Use fast, or gumbel for the paper's Gumbel-Softmax."
    )
    propagator: Propagator = Field(
        default="aperture", description="Use aperture, or the paper's convolutional or spectral."
    )
    input_mode: InputMode = Field(
        default="binary",
        description="Show images as binary, as grey through SLM0's curve, or as phase "
        "(in the model only).",
    )
    differential: bool = Field(
        default=False, description="Give each label one detector for it and one against it."
    )
    basis_steps: int | None = Field(
        default=None,
        ge=0,
        description="The number of steps that see the images through their principal components. "
        "By default, more labels get more steps.",
    )
    components: int | None = Field(
        default=None,
        ge=2,
        le=256,
        description="The number of principal components. By default, more labels get more.",
    )
    exact_steps: int | None = Field(
        default=None,
        ge=0,
        description="The number of further steps that propagate each image exactly. "
        "By default there are none, or a few with full effort.",
    )
    # A batch costs no more than one with as many images as the detectors have cells.
    batch: int = Field(default=1024, ge=1, description="The number of images in each exact step.")
    learning_rate: float | None = Field(
        default=None, gt=0, description="Adam's peak rate. By default it suits the method."
    )
    jitter_px: float | None = Field(
        default=None,
        ge=0,
        le=10,
        description="Shift the panels at random by this rms, in pixels. "
        "By default it is the alignment's uncertainty.",
    )
    device: ComputeDevice = "auto"
    seed: Seed = 0
    readout: Literal["none", "linear"] = Field(
        default="none",
        description="With none, the brightest detector is the answer. With linear, a grid of "
        "detectors feeds one small trained layer in the computer.",
    )
    readout_detectors: int | None = Field(
        default=None,
        ge=2,
        le=400,
        description="The number of detectors in a read-out's grid. By default it is 25 for three "
        "labels and 64 for ten, and never makes more than 1,000 multiply-adds.",
    )
    grey_levels: int | None = Field(
        default=None,
        ge=2,
        le=256,
        description="Let each layer use only so many grey levels, chosen to cover its phases.",
    )
    effort: Literal["quick", "full"] = Field(
        default="quick",
        description="With full, spend several times as long for the most accurate model: more "
        "steps and components, warped images, and exact steps to finish.",
    )
    warp: float | None = Field(
        default=None,
        ge=0,
        le=3,
        description="How strongly to turn, stretch and shift the training images. By "
        "default it is 1 with full effort, or when `prepare` has more than three labels, and "
        "otherwise 0. Use 0 if such changes can alter an image's class.",
    )

    @property
    def warping(self) -> float:
        """`warp`, with its default filled in."""
        return float(self.effort == "full") if self.warp is None else self.warp

    def whitening(self, labels: int) -> float:
        """How far the steps on the basis favour the images' faint components, from 0 to 1."""
        if self.method == "gumbel":
            return 0.0
        return _WHITENING * (1 if self.effort == "full" else _towards_ten(labels))

    def detector_count(self, labels: int) -> int:
        """How many detectors a model of so many labels gets."""
        if self.readout == "none":
            return labels * (1 + self.differential)
        side = min(math.ceil(math.sqrt(6 * labels)), math.isqrt(_MULTIPLY_ADDS // labels))
        return self.readout_detectors or max(side, 2) ** 2

    def plan(self, labels: int, warm: bool = False) -> Plan:
        """Fill in the defaults for so many labels. A `warm` start is one from trained masks."""
        more = _towards_ten(labels)
        if self.method == "gumbel":
            return self._unwhitened_plan(labels, warm)
        if self.effort == "full":
            return self._filled(100 + 350 * more, 96 + 48 * more, 8, 0.6 - 0.1 * more, warm)
        # Warped images take longer to learn.
        steps = 20 + (140 if self.warping else 105) * more
        return self._filled(steps, 44 + 68 * more, 0, 0.6 - 0.1 * more, warm)

    def _unwhitened_plan(self, labels: int, warm: bool = False) -> Plan:
        """The longer plan that plain gradients need. Version 1 checkpoints were made with it."""
        more = _towards_ten(labels)
        steps, rate = 20 + 200 * more**2, 0.6 - 0.2 * more
        if self.method == "gumbel":
            steps, rate = max(steps, 60), 0.5  # The paper's rate.
        return self._filled(
            steps * (1 + 3 * (self.effort == "full")), 44 + 84 * more, 0, rate, warm
        )

    def _filled(self, steps: float, components: float, exact: int, rate: float, warm: bool) -> Plan:
        usual = Plan(round(steps / (1 + warm)), round(components), exact, rate / (1 + warm))
        given = {key: getattr(self, key) for key in Plan._fields}
        return usual._replace(**{key: value for key, value in given.items() if value is not None})


def _towards_ten(labels: int) -> float:
    """Defaults run from those chosen for three labels, at 0, to those chosen for ten, at 1."""
    return min(max(labels - 3, 0), 7) / 7


class FineTuningSettings(Settings):
    """How `fine_tune` adjusts a model's masks with the bench in the loop."""

    steps: _Steps = 6
    batch: int = Field(
        default=16, ge=1, description="The number of training images measured in each step."
    )
    validation_images: int = Field(
        default=48,
        ge=1,
        description="The number of images measured before and after, to judge the result.",
    )
    learning_rate: _Rate = 0.05
    seed: Seed = 0


class DefenceSettings(Settings):
    """How `defend` trains a model further on attacked images."""

    budget: int = Field(default=200, ge=1, description="The number of flipped pixels to withstand.")
    erase: bool = Field(default=False, description="Let the attack darken bright pixels too.")
    steps: _Steps = 120
    batch: int = Field(
        default=384,
        ge=1,
        description="The number of images in each step. Each is shown both clean and attacked.",
    )
    learning_rate: _Rate = 0.3
    attacked_share: float = Field(
        default=0.7, gt=0, le=1, description="The attacked images' share of the loss."
    )
    seed: Seed = 0
    certified: bool = Field(
        default=False, description="Train for `labctl certify`, and not only against our attacks."
    )


class Schedule(_Stored):
    """How the ensemble paper's networks are trained: alone, by boosting, or together."""

    _later: ClassVar = ("photons", "whitening")

    steps: _Steps = 200
    batch: int = Field(
        default=1024, ge=1, le=65_536, description="The number of images in each step."
    )
    learning_rate: _Rate = 0.4
    components: int = Field(
        default=112,
        ge=0,
        le=1024,
        description="The number of principal components through which a step sees its images. "
        "With 0, each image is propagated exactly.",
    )
    mirror: bool = Field(
        default=True, description="Mirror half of the images left to right, as the paper does."
    )
    shift_px: int = Field(
        default=0,
        ge=0,
        le=16,
        description="Move each image at random by up to this many pixels. The paper does not.",
    )
    photons: Photons = Field(
        default=None,
        description="Train with the shot noise of so many photons for each image and member, "
        "which rewards light on the detectors.",
    )
    whitening: float = Field(
        default=0,
        ge=0,
        le=1,
        description="How far the steps favour the images' faint components, from 0 to 1.",
    )


BOOSTING = Schedule(shift_px=2, photons=1e8)
TUNING = BOOSTING.replace(steps=800, learning_rate=0.2)
# Members for the bench have ten times as many neurons, and need far fewer steps.
BENCH_BOOSTING = Schedule(steps=60, batch=4000, components=48, mirror=False, whitening=_WHITENING)
BENCH_TUNING = BENCH_BOOSTING.replace(learning_rate=0.2)

# Random elimination spares all but this share of the members, counted from the least significant.
EXPOSED_SHARE = 2 / 3


class PruningSettings(Settings):
    """How `prune` chooses members. The defaults are those of the paper's best ensemble."""

    max_size: int = Field(default=14, ge=1, description="Keep at most this many members.")
    retention: Literal["constant", "exponential", "stepped"] = Field(
        default="stepped",
        description="The share of members that each round keeps follows one of the paper's "
        "schedules: (i) constant, (ii) exponential or (iii) stepped.",
    )
    random_every: int = Field(
        default=10,
        ge=0,
        description="Remove members at random once in this many rounds (the paper's T). "
        "With 0, no round is random.",
    )
    random_ratio: int = Field(
        default=3,
        ge=1,
        description="A random round removes this many times more members (the paper's m).",
    )
    penalty: float = Field(
        default=1e-3, gt=0, description="The penalty on the squared weights (the paper's alpha)."
    )
    seed: Seed = 0

    def rounds(self, size: int) -> list[tuple[int, bool]]:
        """For each round on a pool of `size`: how many members leave, and whether at random."""
        found = []
        for done in itertools.count():
            if size == 1:
                break
            retained = {
                "constant": 0.98,
                "exponential": 0.98 - 0.08 * math.exp(-done / 2),
                "stepped": 0.9 if done < 20 else 0.95 if done < 40 else 0.98,
            }[self.retention]
            leaving = max(round(size * (1 - retained)), 1)
            at_random = self.random_every > 0 and (done + 1) % self.random_every == 0
            if at_random:
                leaving = min(leaving * self.random_ratio, math.floor(EXPOSED_SHARE * size))
            found.append((leaving, at_random))
            size -= leaving
        return [*found, (0, False)]


class Sweep(Settings):
    """How finely a calibration step goes through the grey levels. The rest are interpolated."""

    levels: int = Field(
        default=33, ge=8, le=256, description="The number of grey levels to measure in each sweep."
    )
    readings: int = Field(
        default=4, ge=2, le=1000, description="The number of meter readings at each level."
    )

    @property
    def greys(self) -> list[int]:
        """The grey levels to measure, evenly spread from 0 to 255."""
        return [round(index * (255 / (self.levels - 1))) for index in range(self.levels)]
