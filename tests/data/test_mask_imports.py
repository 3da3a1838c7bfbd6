import json
from dataclasses import replace

import numpy as np
import pytest

from labctl.data.mask_files import read_masks
from labctl.models.calibration import Calibration, Provenance
from labctl.models.curve_tables import write_curves
from labctl.models.export import export_model
from labctl.models.importing import import_masks
from labctl.models.model import Model, lay_out_detectors
from labctl.optics.twin import Twin
from tests.support import TINY, sigmoid_response

LEVELS = np.random.default_rng(0).integers(0, 256, (3, 56, 56), np.uint8)


@pytest.mark.parametrize("bench", ["lab", None])
def test_an_exported_twin_comes_back_with_its_calibration_or_is_missed_aloud(tmp_path, bench):
    plain = Calibration.from_response(sigmoid_response(), TINY)
    plain = replace(plain, provenance=Provenance(bench=bench)).with_steps("align", "fit")
    blank = Twin.blank(TINY, plain.alignment, (40, 40))
    own = plain.with_steps("twin", twin=replace(blank, screens=blank.screens + 0.1j))
    model = Model(LEVELS, ("1", "2"), lay_out_detectors(2, own), own)
    *masks, layout, _ = export_model(model, tmp_path / "out")
    own.save(tmp_path / "own")
    plain.with_steps("twin", twin=blank).save(tmp_path / "other")
    write_curves(sigmoid_response(), tmp_path / "table.csv")

    def imported(curves):
        warnings = []
        found = import_masks(masks, layout, [tmp_path / curves], warn=warnings.append)
        return found.calibration.identity, " ".join(warnings)

    assert imported("own") == (own.identity, "")
    assert "has another twin" in imported("other")[1]
    assert "has no twin" in imported("table.csv")[1]


def test_grey_levels_that_are_called_radians_draw_a_warning(tmp_path):
    np.save(tmp_path / "masks.npy", LEVELS)
    write_curves(sigmoid_response(), curves := tmp_path / "table.csv")
    given = {"labels": [1, 2], "detectors": [[0, -8, 4, 4], [0, 4, 4, 4]]}
    (layout := tmp_path / "layout.json").write_text(json.dumps(given))
    warnings = []
    import_masks(
        [tmp_path / "masks.npy"], layout, [curves], "rad", None, TINY, warn=warnings.append
    )
    assert "leave --phase-unit out" in warnings[0]


@pytest.mark.parametrize("side", [9, 10])
@pytest.mark.parametrize("header_rows", [0, 1])
def test_a_ramp_is_told_from_pandas_column_numbers(tmp_path, side, header_rows):
    rows = np.tile(np.arange(side), (side + header_rows, 1))
    np.savetxt(tmp_path / "mask.csv", rows, "%d", ",")
    (mask,) = read_masks(tmp_path / "mask.csv").values()
    assert mask.shape == (side, side)
