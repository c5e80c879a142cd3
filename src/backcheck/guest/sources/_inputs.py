"""Gets the bytes of an input, such as a file or an HTTP reply, with the numbers of this run.

The host writes most formats itself. A workbook or a pickle is written here, with the program's own libraries.
"""

import io

from backcheck.guest.script.job import Requests
from backcheck.guest.sources._pickles import describe_pickle, edit_pickle
from backcheck.guest.tables import Edits, Input, Unwritten, in_type_of


def render_file(entered: Input, requests: Requests) -> bytes:
    """Return an input's bytes for this run, and record that the program has used it."""
    if entered.content is not None:
        requests.used[entered.key] = None
        return entered.content
    requests.use(entered.key)
    content: bytes | Unwritten = requests.ask_altered("content", entered.key)
    if isinstance(content, bytes):
        return content
    if content.edits is None:
        requests.ask("pickled_tables", entered.key, describe_pickle(content.content))
        return content.content
    if content.format == "pickle":
        return edit_pickle(content.content, content.edits)
    return _edit_workbook(content.content, content.edits)


def _edit_workbook(content: bytes, edits: dict[str, Edits]) -> bytes:
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(content), data_only=True)
    for name, sheet_edits in edits.items():
        sheet = book[name]
        for column, rows, values in sheet_edits.cells():
            for row, value in zip(rows.tolist(), values.tolist(), strict=True):
                cell = sheet.cell(row + 1, column + 1)
                cell.value = in_type_of(cell.value, value, sheet_edits.decimal_point)
        # Deleting rows one by one is slow, so each run of adjacent rows is deleted at once, from the bottom.
        count = 0
        dropped = set(sheet_edits.dropped.tolist())
        for row in sorted(dropped, reverse=True):
            count += 1
            if row - 1 not in dropped:
                sheet.delete_rows(row + 1, count)
                count = 0
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()
