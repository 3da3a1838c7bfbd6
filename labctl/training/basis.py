"""Images as mixtures of a few basis images.

A network is linear in its input, so once the basis has been propagated each detector's power is
a small quadratic form in an image's coefficients, and one step sees thousands of images.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

# The leading components are settled long before this many images.
SAMPLE_IMAGES = 3000
# Finding a few more components than are kept makes the kept ones more accurate.
_SPARE = 16
# A component with less than this share of the light is whitened no further.
_FAINT_SHARE = 1e-3


class Basis:
    """Up to `count` principal components of the light that `sample` sends into a network.

    `sample` is (image, pixel), real or complex, and is used up. `front` is what lies before the
    layers: an amplitude for each pixel, or a matrix (pixel, pixel behind it). `images` is
    (component, pixel), before `front`. Pixels times `projection` give an image's coefficients.
    `light` is the power that each component carries.
    """

    def __init__(self, sample: Tensor, front: Tensor, count: int, rounds: int) -> None:
        if front.ndim == 1:
            front = front.clamp(min=1e-6)
        light = sample.mul_(front) if front.ndim == 1 else sample @ front
        with _PrivateSeed():
            mixes, strengths, directions = torch.svd_lowrank(light, count + _SPARE, rounds)
        # A small window has fewer modes than were asked for.
        count = min(count, int((strengths > 1e-4 * strengths[0]).sum()))
        self.light = strengths[:count].square()
        self.images = (mixes[:, :count] / strengths[:count]).mH @ sample
        if front.ndim == 1:
            self.images /= front
            self.projection = front[:, None] * directions[:, :count]
        else:
            self.projection = front @ directions[:, :count]


def whitened(fields: Tensor, light: Tensor, power: float) -> Tensor:
    """The same fields (component, ...), but a gradient that passes favours faint components.

    The loss curves far more steeply along a component that carries much `light`, so a plain
    gradient leaves the faint ones, which tell similar classes apart, to learn last. A `power` of 1
    makes up for all of that, and 0 for none.
    """
    if not power or not fields.requires_grad:
        return fields
    shares = (light / light.sum())[: len(fields)]
    gains = (shares + _FAINT_SHARE) ** -power
    gains *= shares.sum() / (gains * shares).sum()
    fields = fields.view_as(fields)
    fields.register_hook(lambda gradient: gradient * gains[:, None, None])
    return fields


def quadratic_forms(fields: Tensor) -> Tensor:
    """(detector, component, component), from the basis's fields (component, detector, cell)."""
    gram = fields.transpose(0, 1) @ fields.permute(1, 2, 0).conj()
    # The real part is symmetric and the imaginary part is not, so one matrix holds both.
    return gram.real - gram.imag


def detector_powers(forms: Tensor, coefficients: Tensor) -> Tensor:
    """(image, detector), for real or complex coefficients (image, component)."""
    if not coefficients.is_complex():
        return _BilinearForms.apply(forms, coefficients, coefficients)
    real, imaginary = coefficients.real, coefficients.imag
    left, right = torch.cat([real, imaginary]), torch.cat([real - imaginary, real + imaginary])
    return _BilinearForms.apply(forms, left, right).unflatten(0, (2, -1)).sum(0)


class _BilinearForms(torch.autograd.Function):
    """(form, n, n) between rows (row, n), a form at a time. All at once is twice as slow."""

    @staticmethod
    def forward(ctx: Any, forms: Tensor, left: Tensor, right: Tensor) -> Tensor:
        ctx.save_for_backward(left, right)
        return torch.stack([(left @ form).mul_(right).sum(1) for form in forms], dim=1)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        left, right = ctx.saved_tensors
        return torch.stack([left.T @ (right * one[:, None]) for one in gradients[0].T]), None, None


def powers_by_cells(fields: Tensor, coefficients: Tensor) -> Tensor:
    """(image, detector), for mixtures of the fields (component, detector, cell)."""
    if coefficients.is_complex():
        fields = torch.cat([fields, 1j * fields])
        coefficients = torch.cat([coefficients.real, coefficients.imag], dim=1)
    columns = torch.view_as_real(fields).flatten(2).permute(1, 2, 0).contiguous()
    return _SummedSquares.apply(columns, coefficients)


class _SummedSquares(torch.autograd.Function):
    """(detector, part, n) on rows (row, n), a detector at a time, so that it stays in the cache."""

    @staticmethod
    def forward(ctx: Any, parts: Tensor, rows: Tensor) -> Tensor:
        ctx.rows, ctx.mixed, sums = rows, [], []
        for one in parts:
            ctx.mixed.append(one @ rows.T)
            sums.append(ctx.mixed[-1].square().sum(0))
        return torch.stack(sums, dim=1)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        pairs = zip(ctx.mixed, (2 * gradients[0].T).contiguous(), strict=True)
        return torch.stack([(mixed * slopes) @ ctx.rows for mixed, slopes in pairs]), None


class _PrivateSeed(TorchFunctionMode):
    """Gives this thread's `torch.randn` a fixed seed, since `svd_lowrank` takes no generator.

    Seeding PyTorch's own generator would not do: pool members share it between their threads.
    """

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is torch.randn:
            kwargs |= {"generator": torch.Generator(kwargs.get("device", "cpu")).manual_seed(0)}
        return func(*args, **kwargs)
