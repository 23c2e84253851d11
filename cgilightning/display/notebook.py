"""Lists and text that read well as the value of a notebook's cell."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeVar

_MOST_DRAWN = 10


class Drawable(Protocol):
    def _repr_svg_(self) -> str | None: ...


Item = TypeVar("Item", bound=Drawable | None)


class Gallery(list[Item]):
    """A list whose first items draw themselves. So do those of its slices."""

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return Gallery(found) if isinstance(index, slice) else found

    def _repr_html_(self) -> str | None:
        return side_by_side(self)


class Text(str):
    """A string that is shown as it prints, without quotes or escapes."""

    def _repr_pretty_(self, printer: Any, _is_cycle: bool) -> None:
        printer.text(self)


def side_by_side(items: Sequence[Drawable | None]) -> str | None:
    """HTML in which wide pictures scroll, where a notebook would shrink them out of legibility."""
    from base64 import b64encode

    # As images, since a notebook would typeset a word like $x$ in the page itself.
    images = "".join(
        f'<img src="data:image/svg+xml;base64,{b64encode(picture.encode()).decode()}" alt="A tree" '
        'style="display: inline-block; max-width: none; margin: 4px; vertical-align: top">'
        for item in items[:_MOST_DRAWN]
        if item and (picture := item._repr_svg_())
    )
    if not images:
        return None
    rest = f"<p>The first {_MOST_DRAWN} of {len(items):,}.</p>" if len(items) > _MOST_DRAWN else ""
    return f'<div style="overflow-x: auto">{images}</div>{rest}'
