"""How a model is trained."""

import math
from typing import Literal, NamedTuple

from pydantic import Field

from labctl.core.options.fields import ComputeDevice, InputMode, Propagator, Seed
from labctl.core.settings import Settings

# The most that a read-out does for each image, unless more detectors are asked for.
_MULTIPLY_ADDS = 1000
WHITENING = 0.7


class Plan(NamedTuple):
    """The training settings whose defaults depend on the job, with those defaults filled in."""

    basis_steps: int
    components: int
    exact_steps: int
    learning_rate: float


class BasisStep(NamedTuple):
    """What one step on the basis is made of."""

    # The last layer's own steps, before that of all the layers.
    refinements: int
    # The images that each of them sees.
    images: int


class TrainingSettings(Settings):
    """How `train` finds masks. None stands for a default that suits the method and the labels."""

    method: Literal["fast", "gumbel"] = Field(
        default="fast", description="Use fast, or gumbel for the paper's Gumbel-Softmax."
    )
    propagator: Propagator = Field(
        default="aperture", description="Use aperture, or the paper's convolutional or spectral."
    )
    input_mode: InputMode = Field(
        default="binary",
        description="Show images as binary, or through SLM0's curve as grey or as phase.",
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
        return WHITENING * (1 if self.effort == "full" else _towards_ten(labels))

    def basis_step(self, labels: int) -> BasisStep:
        """Each refinement judges its images anew, which costs most with many detectors."""
        images = 8000 if self.effort == "full" else 4000
        if self.method == "gumbel":
            return BasisStep(0, images)
        if self.effort == "full" and self.input_mode != "binary":
            return BasisStep(2, 2500)
        if self.effort == "full" or self.readout != "none":
            return BasisStep(6, images)
        return BasisStep(round(6 - 3 * _towards_ten(labels)), images)

    def detector_count(self, labels: int) -> int:
        """How many detectors a model of so many labels gets."""
        if self.readout == "none":
            return 2 * labels if self.differential else labels
        side = min(math.ceil(math.sqrt(6 * labels)), math.isqrt(_MULTIPLY_ADDS // labels))
        return self.readout_detectors or max(side, 2) ** 2

    def plan(self, labels: int, warm: bool = False) -> Plan:
        """Fill in the defaults for so many labels. A `warm` start is one from trained masks."""
        more = _towards_ten(labels)
        if self.method == "gumbel":
            # Plain gradients need a longer plan. The learning rate is the paper's.
            steps = max(20 + 200 * more**2, 60) * (4 if self.effort == "full" else 1)
            return self._filled(steps, 44 + 84 * more, 0, 0.5, warm)
        if self.effort == "full" and self.input_mode != "binary":
            # Shades hold more detail than binary images do, and it takes long to learn.
            return self._filled(200 + 520 * more, 96 + 96 * more, 8, 0.6 - 0.1 * more, warm)
        if self.effort == "full":
            return self._filled(100 + 350 * more, 96 + 48 * more, 8, 0.6 - 0.1 * more, warm)
        # Warped images take longer to learn, and need more components.
        steps, components = (210, 68) if self.warping else (165, 60)
        return self._filled(20 + steps * more, 44 + components * more, 0, 0.6 - 0.1 * more, warm)

    def _filled(self, steps: float, components: float, exact: int, rate: float, warm: bool) -> Plan:
        share = 0.5 if warm else 1
        usual = Plan(round(share * steps), round(components), exact, share * rate)
        given = {key: getattr(self, key) for key in Plan._fields}
        return usual._replace(**{key: value for key, value in given.items() if value is not None})


def _towards_ten(labels: int) -> float:
    """Defaults run from those chosen for three labels, at 0, to those chosen for ten, at 1."""
    return min(max(labels - 3, 0), 7) / 7
