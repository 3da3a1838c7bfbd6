"""The steps from parts on a table to a bench that can be prepared."""

from dataclasses import dataclass
from typing import Literal

from gui.pages.align import BEAM, CAMERA
from labctl.core.geometry import Geometry
from labctl.core.planes import Plane
from labctl.devices.operator import optics_of

SAFETY = (
    "Wear goggles for this laser, take off rings and watches, and never bring your eyes down to "
    "the beam. Put parts in with the shutter closed, and stop every stray reflection."
)


@dataclass(frozen=True)
class Step:
    title: str
    task: str
    expected: str
    # Where it is done and, on the Align page, with which part.
    place: Literal["bench", "align", "prepare"]
    part: str = ""
    # The parts that the drawing marks, by their names there.
    marked: tuple[str, ...] = ()


def steps_for(geometry: Geometry) -> list[Step]:
    """In order."""
    steps = [
        Step(
            "Connect the devices",
            "Plug in every panel, the camera, and any meter and shutter. Make a bench file with "
            "“Find my devices”, and connect. To practise, start the simulated bench.",
            "Every device has a green dot in the bar at the top, and the shutter is closed.",
            "bench",
        ),
        Step(
            "Level and collimate the beam",
            "With no panel in the beam, put the camera near the laser and then "
            f"{sum(geometry.gaps_m) * 1e3:.0f} mm further along the rail. Steer the beam until it "
            "lands at the same place, and slide the collimating lens until it has the same size. "
            "Leave the camera at the far end.",
            f"The beam is about {geometry.beam_diameter_m * 1e3:g} mm across at both ends, and "
            "its place differs by less than a tenth of that.",
            "align",
            BEAM,
            ("Laser",),
        ),
        *(_adding(plane, geometry) for plane in geometry.beam_path),
    ]
    if optics := optics_of(geometry):
        steps.append(
            Step(
                "Set the polarisers",
                "With grey 0 on the input, turn its analyser until the light is least. Then choose "
                "each later plate and analyser, and turn it so that grey 0 and grey 255 both pass "
                "plenty of light. `labctl calibrate angles` can refine the angles later.",
                "The input passes under a twentieth as much light at grey 0 as at grey 255, and no "
                "layer is dark at either.",
                "align",
                optics[1],
                ("P", "A", "λ/2"),
            )
        )
    return [
        *steps,
        Step(
            "Place the camera",
            f"Put its sensor {geometry.gaps_m[-1] * 1e3:.0f} mm behind the last plane, with no "
            "lens, and centre it on the beam. Then press “Next part”, which measures them all.",
            "The Align page says that every part is good enough.",
            "align",
            CAMERA,
            (CAMERA,),
        ),
        Step(
            "Run the doctor",
            "Press “Run the doctor”. It opens the shutter, tries every device, and gives a remedy "
            "for each fault.",
            "Every finding is ok.",
            "bench",
        ),
        Step(
            "Prepare",
            "Clamp every mount, cover the bench, and press “Prepare the bench”. Stay for the "
            "first minute, in case it asks for a filter.",
            "The bench classifies images about as well as its model does.",
            "prepare",
        ),
    ]


def _adding(plane: Plane, geometry: Geometry) -> Step:
    where = f"{sum(geometry.gaps_m) * 1e3:.0f} mm before the camera, with its rows level"
    if plane.index:
        before = geometry.beam_path[plane.index - 1]
        where = f"{before.gap_m * 1e3:.0f} mm along the beam from {before.name}"
    if plane != geometry.planes_on(plane.slm)[0]:
        task = f"Aim the mirror so that the beam comes back to this region, {where}."
    elif plane.has_polarisers:
        first = "half-wave plate" if plane.index else "polariser"
        task = f"Put it {where}. Its {first} goes before it, and its analyser behind it."
    else:
        task = f"Put it {where}, and move the camera into the reflected beam."
    return Step(
        f"Add {plane.name}",
        f"{task} Then show the beam, and move it as the Align page says.",
        f"The beam's dot is inside the box, and {plane.name} is good enough.",
        "align",
        plane.name,
        (plane.name,),
    )
