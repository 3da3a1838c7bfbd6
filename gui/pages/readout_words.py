"""What the window says beside the accuracy of a model that has a read-out."""

from labctl.workflows.model_tests import WithReadout


def readout_words(result: WithReadout) -> str:
    """A sentence to append, with its leading space, or nothing for an all-optical model."""
    if result.readout_multiply_adds is None:
        return ""
    blank = result.untrained_optics_accuracy
    alone = "" if blank is None else f", and reads {blank:.1%} behind blank masks"
    return f" The read-out does {result.readout_multiply_adds:,} multiply-adds{alone}."
