"""Prints a Markdown table row by row, as the measurements come."""

import sys

from .measure import RunFailed

NAME_WIDTH, COLUMN_WIDTH = 26, 8


class Table:
    def __init__(self, *columns: str) -> None:
        self._widths = [max(len(column), COLUMN_WIDTH) for column in columns]
        self.row("Case", *columns)
        self.row("-" * NAME_WIDTH, *(":".rjust(width, "-") for width in self._widths))

    def row(self, name: str, *cells: str) -> None:
        padded = [cell.rjust(width) for cell, width in zip(cells, self._widths, strict=True)]
        print("|", " | ".join([name.ljust(NAME_WIDTH), *padded]), "|", flush=True)

    def failure(self, name: str, failure: RunFailed) -> None:
        self.row(name, "failed", *[""] * (len(self._widths) - 1))
        print(f"{name}: {failure}", file=sys.stderr)
