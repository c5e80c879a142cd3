"""Finds the dated tables in whatever enters an audited program, and writes them again with other numbers.

An input is the bytes of a file or of an HTTP reply. Reading it takes four steps:

1. `_formats` recognises the format, and gives a `Document`, which splits it into tables of cells.
2. `_table` finds each table's dates, and `_layout` and `_derived` say what each other column holds.
3. `_histories` joins the parts of one asset, which may come in pages or in a file for each year.
4. `Register` keeps all of that, and turns an altered `Panel` into edits that a `Document` writes.
"""

from backcheck.market.inputs._register import MAX_ASSETS, Register

__all__ = ["MAX_ASSETS", "Register"]
