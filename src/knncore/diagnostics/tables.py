"""Tables for the terminal and the notebook. The first row is the header."""

from collections.abc import Sequence
from html import escape

Table = Sequence[Sequence[str]]


def printable(label: object) -> str:
    """Return a label as text, spelling out line breaks and terminal codes."""
    text = str(label)
    return text if text.isprintable() else repr(text)


def as_text(table: Table) -> str:
    """Return the table in right-aligned columns."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths, strict=True)).rstrip() for row in table)


def as_html(table: Table) -> str:
    """Return the table as HTML, with every cell escaped."""
    header, *body = table
    rows = "".join(_html_row("td", row) for row in body)
    return f"<table><thead>{_html_row('th', header)}</thead><tbody>{rows}</tbody></table>"


def _html_row(tag: str, cells: Sequence[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"
