"""What reports and diffs have in common: the library renders both, in the same formats."""

from __future__ import annotations

import html
import json
import shutil
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from . import _native

Format = Literal["text", "json", "csv", "md", "html", "perfetto"]


class Document:
    def __init__(self, handle: _native.Handle) -> None:
        self._handle = handle

    def render(self, format: Format = "text", *, columns: int = 80) -> str:
        """What the command prints for this --format."""
        text = _native.Handle("text").receive(
            f"{self._handle.kind}_render", self._handle.pointer, _native.c_string(format), max(columns, 0)
        )
        return text.content().decode(errors="replace")

    def save(self, path: _native.FilePath) -> None:
        """Writes or replaces a file, in the format of its extension."""
        save = getattr(_native.library, f"lightgap_{self._handle.kind}_save")
        _native.check(save(self._handle.pointer, _native.c_string(path)))

    def to_dict(self) -> dict[str, Any]:
        """The JSON document, as a new dictionary."""
        return dict(json.loads(self.render("json")))

    def __repr__(self) -> str:
        return self.render(columns=shutil.get_terminal_size().columns).rstrip("\n")

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and scripts apart from the notebook's, and from other reports'.
        return (
            f'<iframe sandbox="allow-scripts" title="lightgap {self._handle.kind}" '
            'style="width: 100%; height: 720px; border: 0; resize: vertical" '
            f'srcdoc="{html.escape(self.render("html"))}"></iframe>'
        )


def data_frame(rows: Iterable[Mapping[str, Any]], first_columns: list[str]) -> Any:
    """A pandas.DataFrame that has `first_columns` even with no rows."""
    try:
        import pandas
    except ImportError as error:
        raise ImportError("to_pandas() needs pandas. Install it with 'pip install pandas'.") from error
    records = list(rows)
    columns = dict.fromkeys([*first_columns, *(column for record in records for column in record)])
    return pandas.DataFrame(records, columns=list(columns))
