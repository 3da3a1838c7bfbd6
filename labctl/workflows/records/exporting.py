"""A record's figures and tables, for a screen or as files."""

import io
from pathlib import Path

import numpy as np
import tomli_w

from labctl.bench import BenchConfig
from labctl.core import destinations, files
from labctl.reports.answer_tables import predictions
from labctl.reports.saving import save_figures, set_export_aside
from labctl.runs import Record
from labctl.runs.csv_export import write_table
from labctl.workflows.records.figures import charts_of
from labctl.workflows.records.provenance import provenance
from labctl.workflows.records.tables import pictures_in, tables_of


def export_record(record: Record, folder: Path, form: str, images: bool = False) -> list[Path]:
    """Its figures, its tables, its bench file, any `images`, and a text that says what they are."""
    destinations.check_output_folder(folder)
    stem, known = record.path.stem, provenance(record)
    about = [f"{key}: {value}" for key, value in known.items()]
    # All is read before anything is written, so a damaged record leaves no half of an export.
    drawings, pictures = charts_of(record), pictures_in(record)
    _set_stale_files_aside(record, folder)
    tables = export_tables(record, folder)
    figures = save_figures(drawings, folder, f"{stem}-", form, "; ".join(about))
    written = [*figures, *tables]
    about += ["", *(f"{path.name}: {caption}" for path, caption in figures.items())]
    if "bench" in record.header:
        written.append(files.write_export(folder / f"{stem}-bench.toml", bench_file_of(record)))
        about.append(f"{written[-1].name}: The bench file, as it was for this run.")
    if images:
        written += [_save_images(record, folder, *pair) for pair in pictures.items()]
    elif pictures:
        names = ", ".join(f"{kind}.{one}" for kind, fields in pictures.items() for one in fields)
        about += ["", f"No table can hold these images, which --images exports: {names}."]
    text = "\n".join([*about, ""]).encode(errors="backslashreplace")
    return [*written, files.write_export(folder / f"{stem}-about.txt", text)]


def export_tables(record: Record, folder: Path) -> list[Path]:
    """A CSV file for each table, and `predictions.csv` for a classification."""
    tables = {
        f"{record.path.stem}-{''.join(filter(str.isalnum, name))}": rows
        for name, rows in tables_of(record).items()
    }
    if answers := predictions(record):
        # Its name is the same for every record, so it says whose it is.
        tables["predictions"] = [row | {"record": record.path.name} for row in answers]
    return [write_table(folder / f"{name}.csv", rows) for name, rows in tables.items()]


def _set_stale_files_aside(record: Record, folder: Path) -> None:
    """Exports of other records, and this one's figures in other formats, still hold and stay."""
    about, answers = folder / f"{record.path.stem}-about.txt", folder / "predictions.csv"
    if about.is_file() and provenance(record)["Job"].encode() not in about.read_bytes():
        set_export_aside(about)  # The run has gone on since.
    if answers.is_file() and answers.read_bytes().partition(b"\r\n")[0].endswith(b",record"):
        files.set_aside(answers)


def bench_file_of(record: Record) -> bytes:
    """The bench file as it was for that run, as TOML."""
    config = BenchConfig.parse(record.header["bench"], str(record.path))
    return tomli_w.dumps(config.model_dump(mode="json", exclude_none=True)).encode()


def _save_images(record: Record, folder: Path, kind: str, fields: list[str]) -> Path:
    rows, buffer = enumerate(record.rows(kind, fields)), io.BytesIO()
    np.savez_compressed(
        buffer, **{f"{k}_{n}": array for n, row in rows for k, array in row.items()}
    )
    name = "".join(filter(str.isalnum, kind))
    return files.write_export(folder / f"{record.path.stem}-{name}.npz", buffer.getvalue())
