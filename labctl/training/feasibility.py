"""Jobs that cannot work are refused before they start."""

import math
import warnings

import torch

from labctl.core.errors import InputError
from labctl.core.options.training import Plan, TrainingSettings
from labctl.models.feasibility import cell_count, memory_to_predict, require_memory
from labctl.models.model import Model
from labctl.optics.passage import KEPT_BYTES
from labctl.training.input_basis import WARPED_COMPONENTS


def choose_device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"There is no device '{name}'. Choose auto, cpu or cuda.")
    if name == "cpu":
        return torch.device("cpu")
    if not (problem := _problem_with_cuda()):
        return torch.device("cuda")
    if name == "auto":
        return torch.device("cpu")
    raise InputError(f"{problem} Choose the device cpu or auto.")


def _problem_with_cuda() -> str:
    """The GPU is tried, since PyTorch calls it available even if it has no code for it."""
    with warnings.catch_warnings(action="ignore"):
        if not torch.cuda.is_available():
            return (
                "PyTorch finds no CUDA device. It needs an NVIDIA GPU, its driver, and a CUDA "
                "build of PyTorch."
            )
        try:
            torch.ones(1, device="cuda").exp().item()
        except (RuntimeError, AssertionError) as error:
            said = str(error).strip().partition("\n")[0]
            return f"This PyTorch cannot compute on the GPU, which may be too old ({said})."
    return ""


def rate_warnings(settings: TrainingSettings, plan: Plan) -> list[str]:
    """Adam moves each phase by about its rate, and half a turn is as good as a random one."""
    if settings.method != "fast" or plan.learning_rate <= math.pi:
        return []
    return [
        f"A learning rate of {plan.learning_rate:.3g} turns each phase by more than π in a step, "
        "so the descent will diverge. Try 0.5, or leave it at its default."
    ]


def check_memory(
    model: Model, settings: TrainingSettings, plan: Plan, images: int, checkpoint: bool
) -> None:
    geometry = model.geometry
    window, inputs = geometry.largest_window_px**2, geometry.input_px**2
    cells, layers = cell_count(model), len(model.levels)
    batch = min(settings.batch, images) if plan.exact_steps else 0
    fields = plan.components if plan.basis_steps else 0
    logits = model.levels.size * 256 if settings.method == "gumbel" else 0
    # Bytes, by what would make them fewer.
    needs = memory_to_predict(model) | {
        # A checkpoint is made in memory before it is written.
        "the fast method": (24 if checkpoint else 12) * logits,
        "a smaller batch": batch * (10 * inputs + 40 * cells),
        "a smaller window or fewer components": (
            8 * window * fields + min(KEPT_BYTES, 8 * layers * window * max(fields, batch))
        ),
        "smaller inputs": 10 * inputs * min(images, 3000),
        "fewer images": images * (8 * plan.components + inputs / 10),
        "no warp": 4 * images * WARPED_COMPONENTS if settings.warping else 0,
    }
    require_memory("This training", needs)
