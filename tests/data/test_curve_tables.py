import h5py
import numpy as np
import openpyxl
import pytest
from scipy.io import savemat

from labctl.core.errors import InputError
from labctl.core.options.tables import TableOptions
from labctl.models.calibration import Calibration
from labctl.models.curve_tables import import_curves

CLEAN = "grey,amplitude,phase_rad\n0,0.5,0.0\n100,0.25,1.5\n200,0.75,4.25\n255,1.0,5.0\n"
ROWS = CLEAN.splitlines()


def table(delimiter, light, phase):
    rows = (map(float, row.split(",")) for row in ROWS[1:])
    return "\n".join(f"{g}{delimiter}{light(a)}{delimiter}{phase(p)}" for g, a, p in rows)


def in_pi(phase_rad):
    return phase_rad / np.pi


def in_waves(phase_rad):
    return phase_rad / (2 * np.pi)


def read(tmp_path, text):
    (tmp_path / "curve.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return Calibration.load(tmp_path / "curve.csv").responses[1]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "\t").replace("0\t0.5", "0\t\t0.5"),
        CLEAN.replace(",", "\t\t").replace("\t\t", "\t", 2),
        CLEAN.replace(",", "\t").replace("\t", "\t\t\t", 1),
        CLEAN + "50,,\n150,NaN,#N/A\n",
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n\n"),
        "Panel 2, Tuesday\n\n" + CLEAN,
        CLEAN.replace(ROWS[0], '"Gray level","Amplitude","Phase (rad)"'),
        "\n".join([ROWS[0], *reversed(ROWS[1:])]),
        "\n".join(",".join(reversed(row.split(","))) for row in ROWS),
        CLEAN.replace(ROWS[0], "# Gray level   Amplitude (a.u.)   Phase [rad]").replace(",", " "),
        "Grey level, amplitude and phase of SLM2\n" + CLEAN,
        "GL;Power (µW);Phase (°)\n" + table(";", lambda a: 80 * a * a, np.degrees),
        "GRAY,Intensity,Phase/π\n" + table(",", np.square, lambda p: p / np.pi),
        "grey_value,amp,PhaseDeg\n" + table(",", lambda a: 3 * a, lambda p: np.degrees(p) + 360),
        "grey,amplitude,phase_error_rad,phase_rad\n" + table(",", float, lambda p: f"0.1,{p}"),
        CLEAN.replace("4.25", str(4.25 - 2 * np.pi)).replace("5.0", str(5 - 2 * np.pi)),
        CLEAN.encode("utf-16"),
        ("Grey;Power (µW);Phase (°)\n" + table(";", np.square, np.degrees)).encode("cp1252"),
        CLEAN.replace(ROWS[0], "% grey, amplitude, phase_rad")
        .replace("0,", "0 ")
        .replace("5,", "5 "),
        CLEAN.replace(ROWS[0], 'Measured GL,Amplitude transmission,"Phase\n(rad)"'),
        CLEAN.replace(ROWS[0], "GL,Amplitude (normalised to max),Phase (rad) drift corrected"),
        CLEAN + "Mean,0.6,2.7\n",
        "Gray level\tMean intensity\tPhase [pi rad]:\n" + table("\t", np.square, in_pi),
        "Gray level  Mean intensity  Phase (waves)\n" + table(" ", np.square, in_waves),
        "grey,Transmission,Phase/2π\n" + table(",", lambda a: f"{100 * a * a}%", in_waves),
        "grey,Power (dBm),Phase at 532 nm (rad)\n" + table(",", lambda a: 20 * np.log10(a), float),
        "grey;Power;phase_rad\n" + table(";", lambda a: f"{8000 * a * a:,.1f}", float),
        "grey,Power reference,Power,Phase (deg),Phase stdev (rad)\n"
        + table(",", lambda a: f"4,{a * a}", lambda p: f"{np.degrees(p)},0.01"),
        "grey,Power,Amplitude,Wrapped phase (rad),Phase (deg)\n"
        + table(
            ",",
            lambda a: f"{a * a},{a}",
            lambda p: f"{np.angle(1j ** (2 * p / np.pi))},{np.degrees(p)}",
        ),
        # Origin: names, units and comments.
        "Gray level\tPower\tPhase\n\tmW\t\\g(p)\n\tSLM2\t\n" + table("\t", np.square, in_pi),
        # LabVIEW's .lvm.
        "LabVIEW Measurement\t\nWriter_Version\t2\nSamples\t4\t4\nX0\t0\t0\nDelta_X\t1\t1\n"
        "***End_of_Header***\nX_Value\tGray\tAmplitude\tPhase (rad)\tComment\n"
        + "".join("\t" + row.replace(",", "\t") + "\n" for row in ROWS[1:]),
        # Two tables side by side.
        "grey,amplitude,,grey,phase_rad\n0,.5,,255,5\n100,.25,,200,4.25\n200,.75,,100,1.5\n"
        "255,1,,50,0.7\n,,,0,0",
    ],
)
def test_every_spelling_gives_the_same_curve(tmp_path, text):
    response = read(tmp_path, text)
    assert response.amplitude[[0, 100, 200, 255]] == pytest.approx([0.5, 0.25, 0.75, 1])
    assert response.phase_rad[[0, 100, 200, 255]] == pytest.approx([0, 1.5, 4.25, 5])
    assert response.amplitude.min() == 0.25


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (ROWS[0], "no rows"),
        ("\n".join(ROWS[1:]), "no header.*--columns"),
        (CLEAN.replace("0.25", "inf"), "line 3: amplitude is 'inf'"),
        (CLEAN.replace("1.5", "high"), "line 3: phase_rad is 'high'"),
        (CLEAN.replace(",1.5", ""), "line 3 has no phase_rad"),
        (CLEAN.replace("100", "#N/A"), "line 3: grey is '#N/A'"),
        (CLEAN.replace("255", "256"), "line 5: grey level 256"),
        (CLEAN.replace("200", "100"), "line 4: grey level 100 appears twice"),
        (CLEAN.replace("0.25", "-0.25"), "negative"),
        (CLEAN.replace(".", ","), "decimal commas"),
        (CLEAN.replace("5.0", "286"), "degrees"),
        (CLEAN.replace("phase_rad", "phase"), "--phase-unit"),
        (CLEAN.replace("phase_rad", "Phase (2π)"), "--phase-unit"),
        (CLEAN.replace("amplitude", "Amplitude stdev"), "no amplitude.*--flat-amplitude"),
        (CLEAN.replace("amplitude", "amplitude_sem"), "no amplitude"),
        (CLEAN.replace("phase_rad", "Phase stdev (rad)"), "no phase"),
        (CLEAN.replace("phase_rad", "Phase (mrad)"), "--phase-unit"),
        (CLEAN.replace("phase_rad", "Phase (λ = 532 nm)"), "--phase-unit"),
        ("grey,Power 1,Power 2,phase_rad\n0,1,2,0\n255,2,1,3", "grey,-,intensity,phase_rad"),
        ("grey,Power tap,Signal,phase_rad\n0,1,2,0\n255,2,1,3", "or is column 3 'Signal'"),
        ("Set GL,Measured GL,amp,phase_rad\n0,2,1,0\n255,250,1,3", "could be the grey level"),
        ("grey amp phase_rad\n0 1 1 0\n255 1 1 3", "It has 4 columns"),
        ("grey amp phase_rad\n0 1 0\n9 1\n255 1 3", "line 3 has 2 values"),
        ("grey,amp,phase_rad\n1,1,0\n256,1,3", "--first-level 1"),
        ("grey,amp,phase_rad\n0,1,0\n1020,1,3", "--last-level 1023"),
        ("grey,amp,phase_rad\n0,1,0\n0.5,1,1\n1,1,3", "--last-level 1"),
        ("grey\tpower\tphase_rad\n0\t980\t0\n255\t1,253\t3", "decimals or the thousands"),
        ("grey;power;phase_rad\n0;980;0\n255;1.253;3", "decimals or the thousands"),
        ("grey;power;phase_rad\n0;5;0\n255;1.500;3", "decimals or the thousands"),
        ("grey;power;phase_rad\n0;980;0\n9;1.000;1\n255;1.020;3", "decimals or the thousands"),
        ("grey;power;phase_rad\n0;1.234;0\n9;2;1\n255;2.345;3", "decimals or the thousands"),
        (CLEAN.replace("amplitude", "Amplitude s.d."), "no amplitude"),
        (CLEAN.replace("phase_rad", "Phase S.E.M. (rad)"), "no phase"),
        (CLEAN.replace("\n0,", "\n#N/A,"), "line 2: grey is '#N/A'"),
        (CLEAN.replace("4.25", "5.5").replace("5.0", "4"), "--wrapped or --unwrapped"),
        (CLEAN.replace("1.5", "1_5"), "line 3: phase_rad is '1_5'"),
        pytest.param(CLEAN + " " * 4_000_000, "over the limit", id="huge"),
        (b"\x81\x8d\x00\xd8\x90", "not text"),
    ],
)
def test_a_broken_table_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("powers", "last_phase", "meant"),
    [
        (["1.500", "980", "2.250"], "3,5", [1500, 980, 2250]),
        (["1,500", "980", "2,250"], "3.5", [1500, 980, 2250]),
        (["1.503", "980", "2.251"], "3,5", [1503, 980, 2251]),
        (["1,503", "760.25", "2,251"], "3", [1503, 760.25, 2251]),
        (["1.125", "980", "400"], "3.5", [1.125, 980, 400]),
        # As the refusal advises.
        (["1.234", "123.456", "180.000"], "3", [1.234, 123.456, 180]),
        (["1,500", "2", "2,250"], "3,5", [1.5, 2, 2.25]),
        # A workbook's true numbers say nothing about the marks in its text.
        (["1.500,5", 760.25, "2.250"], 3.5, [1500.5, 760.25, 2250]),
        ([1.125, 980, 400], 3, [1.125, 980, 400]),
    ],
)
def test_the_table_tells_thousands_from_decimals(tmp_path, powers, last_phase, meant):
    rows = zip([0, 128, 255], powers, [0, 1, last_phase], strict=True)
    rows = [("grey", "power", "phase_rad"), *rows]
    if isinstance(last_phase, str):
        (path := tmp_path / "t.csv").write_text("\n".join(";".join(map(str, one)) for one in rows))
    else:
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path := tmp_path / "t.xlsx")
    assert imported(path).amplitude[1] ** 2 == pytest.approx(np.array(meant) / max(meant))


@pytest.mark.parametrize("separator", ",;\t")
def test_each_curve_is_interpolated_over_its_own_missed_readings(tmp_path, separator):
    text = "grey,amplitude,phase_rad\n0,1,0\n85,,1\n170,0.7,\n255,0.5,3\n"
    (tmp_path / "t.csv").write_text(text.replace(",", separator))
    found = imported(tmp_path / "t.csv")
    assert found.amplitude[0].tolist() == [0, 170, 255] and found.amplitude[1][1] == 0.7
    assert found.response.phase_rad == pytest.approx(GREYS / 85)
    assert "'amplitude' has no reading in line 3" in found.warnings[0]
    assert "'phase_rad' has no reading in line 4" in found.warnings[1]


@pytest.mark.parametrize("tabs", [(2, 2, 1, 1), (2, 2, 2, 2), (3, 2, 2, 1)])
def test_doubled_tabs_are_no_columns(tmp_path, tabs):
    rows = zip((0, 85, 170, 255), tabs, (1, 0.9, 0.7, 0.5), strict=True)
    text = "".join(f"{g}{count * chr(9)}{a}\t{g / 85}\n" for g, count, a in rows)
    (tmp_path / "t.dat").write_text(text)
    response = imported(tmp_path / "t.dat", columns=["grey,amplitude,phase_rad"]).response
    assert response.amplitude[[85, 255]] == pytest.approx([0.9, 0.5])
    assert response.phase_rad == pytest.approx(GREYS / 85)


def test_a_true_step_of_over_pi_is_kept(tmp_path):
    response = read(tmp_path, "grey,amplitude,phase_rad\n0,1,0\n128,1,3.5\n255,1,5.3")
    assert response.phase_rad[[128, 255]] == pytest.approx([3.5, 5.3])


GREYS = np.arange(256)
PHASE_RAD = 5 * (GREYS / 255) ** 2


def imported(path, **options):
    return import_curves([path], TableOptions(**options))


def lines(*columns):
    return "\n".join(" ".join(map(str, row)) for row in zip(*columns, strict=True))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (lines(GREYS + 1, PHASE_RAD), {"columns": ["grey,phase_rad"], "first_level": 1}),
        (lines(GREYS / 255, PHASE_RAD), {"columns": ["grey,phase_rad"], "last_level": 1}),
        (lines(GREYS, in_waves(PHASE_RAD)), {"columns": ["grey,phase"], "phase_unit": "waves"}),
        ("x y(deg)\n" + lines(GREYS, np.degrees(PHASE_RAD)), {"columns": ["grey,phase"]}),
        (lines(PHASE_RAD), {"columns": ["phase_rad"]}),
        ("Phase (rad)\n" + lines(PHASE_RAD), {}),
        (lines(*zip(GREYS, PHASE_RAD, strict=True)), {"columns": ["grey,phase_rad"]}),
    ],
    ids=range(7),
)
def test_options_settle_what_a_table_leaves_open(tmp_path, text, options):
    (tmp_path / "t.txt").write_text(text)
    found = imported(tmp_path / "t.txt", flat_amplitude=True, **options)
    assert found.response.transmission == pytest.approx(np.exp(1j * PHASE_RAD))
    assert not found.warnings


def test_what_became_what_is_told_and_so_is_a_short_table(tmp_path):
    (path := tmp_path / "t.csv").write_text("GL,Std,Power,Phase (°)\n0.6,1,4,0\n199.5,1,1,90")
    found = imported(path)
    assert "t.csv: column 4 'Phase (°)' is the phase in degrees." in found.taken
    assert "column 3 'Power' is the intensity" in found.taken[1]
    assert "199.5, short of 255" in found.warnings[0]
    with pytest.raises(InputError, match=r"4 columns, and --columns names 2. Add -,- "):
        imported(path, columns=["grey,phase_pi"])


def test_a_workbook_is_read_from_the_sheets_that_hold_curves(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "Curves.XLSX"
    book.active.append(["Laser power", 5])
    for name, sign in (("SLM1", 1), ("SLM2", -1)):
        sheet = book.create_sheet(name)
        for row in (["Tuesday"], [], [None, "Gray level", "Amplitude", "Phase (rad)"]):
            sheet.append(row)
        for grey in GREYS.tolist():
            sheet.append([None, grey, 1, sign * PHASE_RAD[grey]])
        book.save(path)
        if name == "SLM1":
            assert imported(path).response.phase_rad == pytest.approx(PHASE_RAD)
    with pytest.raises(InputError, match=r"SLM1.*SLM2.*--sheet"):
        imported(path)
    assert imported(path, sheets=["SLM2"]).response.phase_rad == pytest.approx(-PHASE_RAD)
    path.write_text(CLEAN)
    with pytest.raises(InputError, match="rename it"):
        imported(path)


@pytest.mark.parametrize(
    ("variables", "options"),
    [
        ({"gray": GREYS, "phase_rad": PHASE_RAD, "frame": np.ones((40, 40)), "nm": 532}, {}),
        ({"cal": {"grayLevels": GREYS[:, None], "phaseDeg": np.degrees(PHASE_RAD)}}, {}),
        ({"lut": np.array([GREYS, PHASE_RAD])}, {"columns": ["grey,phase_rad"]}),
        (
            {"y": PHASE_RAD, "z": GREYS, "x": GREYS},
            {"sheets": ["x,y"], "columns": ["gl,phase_rad"]},
        ),
    ],
)
def test_matlabs_variables_are_columns(tmp_path, variables, options):
    savemat(tmp_path / "c.mat", variables)
    found = imported(tmp_path / "c.mat", flat_amplitude=True, **options)
    assert found.response.phase_rad == pytest.approx(PHASE_RAD)


def test_matlabs_hdf5_files_are_read_too(tmp_path):
    with h5py.File(path := tmp_path / "c.mat", "w", userblock_size=512) as file:
        for name, values in (("amp", GREYS + 1.0), ("phase_rad", PHASE_RAD)):
            file.create_dataset(name, data=values[None]).attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\x02IM")
    assert imported(path).response.phase_rad == pytest.approx(PHASE_RAD)
