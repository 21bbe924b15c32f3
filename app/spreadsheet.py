"""CSV files for people to open."""

import csv
import io
import re
from collections.abc import Iterable

_FORMULA = re.compile(r"(?![+-][\d.]+$)\s*[=+@-].", re.DOTALL)


def csv_bytes(rows: Iterable[Iterable[str]]) -> bytes:
    """An apostrophe goes before any text that a spreadsheet would run as a formula."""
    writer = csv.writer(text := io.StringIO())
    writer.writerows(["'" + cell if _FORMULA.match(cell) else cell for cell in row] for row in rows)
    return text.getvalue().encode(errors="surrogateescape")
