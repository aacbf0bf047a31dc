"""The sheets of a workbook, as the text that a CSV file of them would hold."""

import datetime
import zipfile
from pathlib import Path

from tallib.errors import InputError, first_sentence
from tallib.formats.files import MOST_TEXT_BYTES, reading, require_file

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """Returns the rows of each sheet by its name."""
    from python_calamine import CalamineError, CalamineWorkbook

    require_file(path, MOST_TEXT_BYTES)
    try:
        with reading(path):
            _require_small(path)
            with CalamineWorkbook.from_path(path) as book:
                sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
                return {
                    name: [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False)]
                    for name, sheet in sheets.items()
                }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be read as a workbook: {first_sentence(error)}") from error


def _require_small(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(each.file_size for each in archive.infolist()) > MOST_TEXT_BYTES:
                raise InputError(f"{path} unpacks to more than the limit of {MOST_TEXT_BYTES // 2**30} GiB.")


def _text(cell: object) -> str:
    if isinstance(cell, datetime.time):
        cell = datetime.datetime.combine(datetime.date.min, cell) - datetime.datetime.min
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(round(cell.total_seconds(), 3), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    if isinstance(cell, float):
        # A fourth decimal keeps 1.234 from looking like a thousand and more.
        return (
            f"{cell:.0f}" if cell.is_integer() else f"{cell}" + "0" * (len(f"{cell}".partition(".")[2]) == 3)
        )
    return str(cell).strip()
