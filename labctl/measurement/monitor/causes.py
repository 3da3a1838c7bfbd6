"""The causes of a fault that any references may find, in the words that the user reads."""

from labctl.core.errors import BenchFault


class DeadPanel(BenchFault):
    """The planes of these names do not answer to their frames."""

    def __init__(self, *names: str) -> None:
        findings = " ".join(
            f"{name} is frozen or blank. Whatever it is sent, {name} does not change the light."
            for name in names
        )
        super().__init__(
            f"{findings} Check the power and the cable, and that the bench file names the right "
            "screen; `labctl doctor` helps with this."
        )


def only_room_light() -> BenchFault:
    """No plane answers to its frames."""
    return BenchFault(
        "No frame on any SLM changes what the camera sees, so the laser is probably off or "
        "blocked, and the camera sees only room light. Check the laser and the shutter."
    )


def room_light_changed() -> BenchFault:
    """The background has changed, and the laser's light has not."""
    return BenchFault(
        "The room's light has changed. Switch it back, or shield the bench from room light."
    )


def laser_changed(share: float) -> BenchFault:
    """The light is that `share` of what it was, in the same pattern."""
    return BenchFault(
        f"The light changed to {share:.0%} of what it was: the laser has dimmed or is hopping "
        "between modes. Let it warm up, and check that nothing clips the beam."
    )


def came_and_went() -> BenchFault:
    """A reference changed, and was as before at the next look."""
    return BenchFault("The light changed for a while, and the cause was gone too soon to be found.")
