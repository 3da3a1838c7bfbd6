"""The quantity that a column's heading stands for."""

import re
import unicodedata
from typing import NamedTuple

# The power in a binary grating's first order, from which the phase follows.
FIRST_ORDER = "first_order"
# In order of preference, where several columns of a table agree.
LIGHTS = ("amplitude", "intensity", "intensity_db")
PHASES = ("phase_rad", "phase_pi", "phase_deg", "phase_waves", "phase", FIRST_ORDER)
QUANTITIES = ("grey", *LIGHTS, *PHASES)


def _words(text: str) -> set[str]:
    return {word.removesuffix("s") or word for word in text.split()}


_GREY = re.compile(r"(gr[ae]y|gl|gv|level|grauwert|graustufen?)(level|scale|value|val|lvl)*")
_AMPLITUDE = _words("amplitude amp ampl")
_INTENSITY = _words(
    "intensity power pwr transmittance transmission transmissivity reflectance reflectivity "
    "irradiance intensität leistung"
)
_PHASE = _words("phase phaseshift phi φ δφ dphi retardance retardation")
# A column with one of these describes the curve, or something else, and is never the curve.
_NOT_THE_CURVE = _words(
    "error err yerr erry std stdev stddev stderr sd se sem dev deviation sigma σ uncertainty unc "
    "variance var rms rmse residual resid ci interval lower upper min max minimum maximum ± "
    "reference ref monitor background bg bkg dark noise drift jitter ripple flicker fluctuation "
    "incident laser target ideal desired expected theory theoretical loss attenuation snr "
    "contrast visibility coefficient slope derivative step increment spread tolerance "
    "stdv sdev sterr cv iqr mad fehler abweichung standardabweichung stabw referenz"
)
_NOT_THE_LEVEL = _words("camera cam ccd cmos mean average avg voltage volt")
_NOT_THE_LIGHT = _words("input voltage drive")
# These leave a heading's meaning as it is.
_HARMLESS = _words(
    "measured meas mean average averaged avg normalised normalized norm relative rel optical "
    "output out transmitted reflected wrapped unwrapped shift delay change difference modulation "
    "response curve data value val level scale slm set displayed applied addressed input pixel "
    "index bit in of at x a u au arb arbitrary unit count percent squared field complex "
    "w mw μw uw nw pw watt v mv cm mm m db dbm nm rad radian deg degree ° pi wave lambda λ cycle"
)
_UNITS = {
    "rad": r"\brad(ian)?s?\b",
    "deg": r"\bdeg(ree)?s?\b|°",
    "waves": r"\b(waves?|cycles?|lambda|λ|wavelengths)\b(?! *[=\d/])|/ *\(? *2 *\*? *pi\b",
}
# "Normalised to max" and "dark subtracted" say how the curve was made, and it is still the curve.
_TAKEN_OUT = r"(max(imum)?|ref(erence)?|dark|background|bg|drift|noise)"
_TREATMENT = re.compile(
    rf"(\b(to|by|minus|less) |(?<=[a-z]) ?/ ?)(the )?{_TAKEN_OUT}\b"
    rf"|\b{_TAKEN_OUT}[ -](subtracted|corrected|removed|normali[sz]ed)\b"
)
_SCALED = re.compile(r"\b(x|e) ?-?\d|[×*^] ?-?\d|\b10+ *(rad|deg|pi|°)|\bmilli\b")


class Meaning(NamedTuple):
    # One of QUANTITIES, or empty.
    quantity: str = ""
    # False if the heading has words that we do not know, which may make it something else.
    is_plain: bool = True


def meaning_of(heading: str) -> Meaning:
    text = _spelled_out(heading)
    tokens = re.findall(r"[^\W\d_]+|[°±]", text)
    words = {word.removesuffix("s") or word for word in tokens}
    if words & _NOT_THE_CURVE or "+/-" in text:
        return Meaning()
    greys = {word for word in words if _GREY.fullmatch(word)}
    is_plain = not words - _HARMLESS - _AMPLITUDE - _INTENSITY - _PHASE - greys
    if words & _PHASE:
        if words & _AMPLITUDE:
            return Meaning()
        return Meaning("_".join(filter(None, ["phase", phase_unit_of(heading)])), is_plain)
    if re.search(r"\b(first|1|1 st)[ -]*(diffraction )?order\b", text):
        is_power = not words & (_AMPLITUDE | {"db", "dbm"})
        return Meaning(FIRST_ORDER if is_power else "")
    if words & (_AMPLITUDE | _INTENSITY):
        if words & _NOT_THE_LIGHT:
            return Meaning()
        if words & {"db", "dbm"}:
            return Meaning("intensity_db", is_plain)
        squared = "squared" in words or re.search(r"(?<!m)(\^ ?2|\*\*2|²)", heading)
        is_field = words & (_AMPLITUDE | {"field"}) and not words & {"intensity", "power"}
        return Meaning("amplitude" if is_field and not squared else "intensity", is_plain)
    if (greys or {"pixel", "value"} <= words) and not words & _NOT_THE_LEVEL:
        return Meaning("grey", is_plain)
    return Meaning()


def is_ruled_out(heading: str) -> bool:
    """Whether it says that its column is no curve, as an error's or a reference's does."""
    words = re.findall(r"[^\W\d_]+|±", _spelled_out(heading))
    return any(word.removesuffix("s") in _NOT_THE_CURVE for word in words)


def phase_unit_of(heading: str) -> str:
    """Empty if it names none, or leaves a doubt: "(2π)" may be a unit, or the range."""
    text = re.sub(r"\bmod(ulo)? *2 *pi\b", "", _spelled_out(heading))
    units = {unit for unit, pattern in _UNITS.items() if re.search(pattern, text)}
    if _SCALED.search(text):
        return ""
    if re.search(r"\bpi\b", text) and "waves" not in units:
        # "π rad" is π.
        return "" if re.search(r"\d *\*? *pi\b|\bpi *(/ *\d|[,.…]|to\b)", text) else "pi"
    return "waves" if units == {"waves", "rad"} and "pi" in text else _the_one(units)


def _the_one(units: set[str]) -> str:
    return units.pop() if len(units) == 1 else ""


def _spelled_out(heading: str) -> str:
    # Origin writes Greek letters as \g(p), and TeX as \pi.
    for theirs, ours in (("\\g(p)", "π"), ("\\g(f)", "φ"), ("\\g(l)", "λ"), ("º", "°"), ("˚", "°")):
        heading = heading.replace(theirs, ours)
    text = unicodedata.normalize("NFKC", heading)
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=\d)(?=[^\W\d])|_", " ", text)
    text = re.sub(
        r"(?i)(?<![a-z])s\.[de]\b(\.m\b)?", lambda dotted: dotted[0].replace(".", ""), text
    )
    return _TREATMENT.sub(" ", text.lower().replace("π", " pi "))
