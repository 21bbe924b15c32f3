"""CSV files for people to open, whose text reads back as it was."""

import csv
import io
import re
from collections.abc import Iterable

# Text that has apostrophes there already gets one more, so that taking one away is always right.
_FORMULA = re.compile(r"'*(?![+-][\d.]+$)\s*[=+@-].", re.DOTALL)


def csv_bytes(rows: Iterable[Iterable[str]]) -> bytes:
    """An apostrophe goes before any text that a spreadsheet would run as a formula."""
    writer = csv.writer(text := io.StringIO())
    writer.writerows(["'" + cell if _FORMULA.match(cell) else cell for cell in row] for row in rows)
    return text.getvalue().encode(errors="surrogateescape")


def unguarded(cell: str) -> str:
    """The text that `csv_bytes` wrote as this cell."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
