"""Results that are plain dicts and lists, and that a notebook shows with their frames."""

import base64
import html
import io
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from PIL import Image

MOST_SHOWN = 10

Figures = Callable[[], Iterable[tuple[str, Image.Image | None]]]
"""Yields each result's caption and picture. It is called only when they are shown."""


def _figure(caption: str, picture: Image.Image | None) -> str:
    image = ""
    if picture is not None:
        picture.convert("RGB").save(file := io.BytesIO(), "JPEG", quality=85)
        data = base64.b64encode(file.getvalue()).decode()
        image = f'<img alt="" style="max-width:100%" src="data:image/jpeg;base64,{data}">'
    # The classes keep MathJax from reading a user's dollar signs.
    text = f'<figcaption class="tex2jax_ignore mathjax_ignore">{html.escape(caption)}</figcaption>'
    return f'<figure style="margin:0 0 1em">{text}{image}</figure>'


def _page(figures: Figures, count: int) -> str:
    more = f"<p>And {count - MOST_SHOWN:,} more.</p>" * (count > MOST_SHOWN)
    return "".join(_figure(*pair) for pair in islice(figures(), MOST_SHOWN)) + more


class ShownDict(dict[str, list[Any]]):
    """A copy or a pickle of it is a plain dict."""

    figures: Figures

    def _repr_html_(self) -> str:
        return _page(self.figures, len(self["predictions"]))

    def __reduce__(self) -> Any:
        return dict, (dict(self),)


class ShownList(list[dict[str, Any]]):
    """A copy or a pickle of it is a plain list."""

    figures: Figures

    def _repr_html_(self) -> str:
        return _page(self.figures, len(self)) or "<p>Nothing matches.</p>"

    def __reduce__(self) -> Any:
        return list, (list(self),)
