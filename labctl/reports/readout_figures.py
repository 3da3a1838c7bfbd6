"""How much of a model's work its read-out does."""

from collections.abc import Iterator

from labctl.reports.canvas import CaptionedFigure, grid
from labctl.runs import Record


def readout(record: Record) -> Iterator[CaptionedFigure]:
    parameters = record.header["parameters"]
    model = parameters.get("model") if isinstance(parameters, dict) else None
    if not isinstance(model, dict) or "readout" not in model:
        return
    history = model["history"]
    accuracies = {
        "Blank masks": history.get("untrained_optics_validation_accuracy"),
        "Trained masks": history.get("validation_accuracy"),
    }
    figure, axes = grid(1, 1, (5.5, 1.5))
    bars = axes[0, 0].barh(list(accuracies), [100 * (one or 0) for one in accuracies.values()])
    texts = ["not known" if one is None else f"{one:.1%}" for one in accuracies.values()]
    axes[0, 0].bar_label(bars, texts, padding=3)
    multiply_adds = f"{model['readout']['multiply_adds']:,} multiply-adds"
    axes[0, 0].set(
        title=f"With a read-out of {multiply_adds}",
        xlabel="Validation accuracy in the model (%)",
        xlim=(0, 112),
    )
    caption = (
        f"This model is not all optical. The computer does {multiply_adds} for each image, on the "
        f"light of {len(model['detectors'])} detectors. The same read-out behind blank masks shows "
        "what it can do without trained optics."
    )
    yield CaptionedFigure(figure, caption, "read-out")
