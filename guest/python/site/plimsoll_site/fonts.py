"""Makes matplotlib draw Chinese, Japanese and Korean, whichever font the code asks for."""

import logging
from contextlib import suppress
from types import ModuleType
from typing import Any

_FALLBACK = "Noto Sans CJK JP"


def add_fallback(font_manager: ModuleType) -> None:
    """Puts the fallback after the fonts that were asked for. matplotlib has no public way to do so."""
    find_fonts = font_manager.FontManager._find_fonts_by_props

    def find_with_fallback(manager: Any, asked: Any, fontext: str = "ttf", *args: Any, **options: Any) -> list[str]:
        found: list[str] = find_fonts(manager, asked, fontext, *args, **options)
        fallback = font_manager.FontProperties._from_any(asked).copy()
        fallback.set_family(_FALLBACK)
        fallback.set_file(None)
        # An image on a base of the operator's may lack the font.
        with suppress(ValueError):
            found.append(manager.findfont(fallback, fontext, fallback_to_default=False))
        return list(dict.fromkeys(found))

    font_manager.FontManager._find_fonts_by_props = find_with_fallback
    # Code that asks for SimHei gets what it wanted. A glyph that no font has still gives a warning.
    logging.getLogger(font_manager.__name__).addFilter(lambda record: not str(record.msg).startswith("findfont:"))
