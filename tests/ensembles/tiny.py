from pathlib import Path

TINY = """
[network]
layers = 3
neurons = 24
gap_wavelengths = 6
image_px = 12
detector_neurons = 4
detector_step_neurons = 7
focal_wavelengths = 40
lens_wavelengths = 28

[training]
steps = {steps}
batch = 256
components = 24

[[members]]
count = {count}
filters = ["square", "trainable", "gaussian", "band"]
encodings = ["phase-1", "amplitude"]
apertures = [1.5]
"""
BENCH = """
[bench]
basis_steps = 6
components = 16

[[members]]
count = 2
filters = ["square", "circle"]
encodings = ["binary"]
"""


def write_pool(folder=Path(), count=4, steps=12):
    path = folder / "pool.toml"
    path.write_text(TINY.format(count=count, steps=steps))
    return path
