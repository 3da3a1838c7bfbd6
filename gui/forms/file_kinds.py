"""The dialogs that find a field's file, chosen by its `Reads` or `Writes` mark."""

from gui.dialogs import FileKind
from gui.forms.declared import Declared
from labctl.workflows.fields import Reads, Writes


def _file(what: str, folder: str, files: str) -> FileKind:
    return FileKind(f"Choose {what}", "open", folder, (files, "All (*)"))


def _folder(what: str, folder: str) -> FileKind:
    return FileKind(f"Choose {what}", "folder", folder)


_TABLES = "*.csv *.tsv *.txt *.dat *.lvm *.xlsx *.xls *.ods *.mat *.npy *.npz"
_PICTURES = "*.png *.bmp *.tif *.tiff"
BENCH_FILE = _file("a bench file", "benches", "Bench files (*.toml)")
CALIBRATION_FILE = _file("a calibration", "calibrations", f"Calibrations (*.calibration {_TABLES})")
MODEL_FILE = _file("a model", "models", "Models and ensembles (*.model *.ensemble)")
ENSEMBLE_FILE = _file("an ensemble", "ensembles", "Ensembles (*.ensemble)")
PICTURE_FILE = _file("a picture", "masks", f"Images ({_PICTURES})")
_ANY = (FileKind("Choose a file", "open", "", ("All (*)",)), _folder("a folder", ""))
_READ = {
    "bench": (BENCH_FILE,),
    "layout": (BENCH_FILE,),
    "calibration": (CALIBRATION_FILE,),
    "model": (MODEL_FILE,),
    "ensemble": (ENSEMBLE_FILE,),
    "picture": (PICTURE_FILE,),
    "record": (_file("a record", "runs", "Records (*.h5)"),),
    "pool": (_file("a pool file", "pools", "Pool files (*.toml)"),),
    "table": (_file("a table", "curves", f"Tables ({_TABLES})"),),
    "masks": (_file("the masks", "masks", f"Masks ({_PICTURES} {_TABLES} *.pt *.pth *.ckpt)"),),
    "detectors": (_file("the layout", "masks", "Layouts (*.json)"),),
    "data": (
        _folder("a folder of IDX files, or of class folders", "data"),
        _file("a file of images", "data", "Data sets (*.npz *.csv *ubyte *ubyte.gz)"),
    ),
    "frames": (
        _folder("a folder of frames", "fringes"),
        _file("a multi-page TIFF", "fringes", "TIFF (*.tif *.tiff)"),
    ),
}


def file_kinds(declared: Declared) -> tuple[FileKind, ...]:
    """One for each sort of thing that the field may name."""
    if (writes := declared.mark(Writes)) is None:
        reads = declared.mark(Reads)
        return _READ.get(reads.kind, _ANY) if reads else _ANY
    if writes.is_folder:
        return (_folder("a folder to write to", ""),)
    filters = (f"Files (*{writes.suffix})", "All (*)")
    return (FileKind("Choose where to write", "save", "", filters, writes.suffix[1:]),)
