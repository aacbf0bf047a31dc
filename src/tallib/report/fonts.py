"""Fonts for labels in any script."""

from contextlib import suppress
from functools import cache, lru_cache

from matplotlib.figure import FigureBase
from matplotlib.font_manager import FontProperties, findfont, findSystemFonts
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text


@lru_cache(maxsize=1024)
def _font_with(characters: frozenset[str]) -> str:
    best, most = _default_font(), -1
    for path in _fonts():
        with suppress(OSError, RuntimeError):  # A system may hold damaged fonts.
            font = FT2Font(path)
            count = sum(bool(font.get_char_index(ord(each))) for each in characters) if font.scalable else -1
            if count > most:
                best, most = path, count
        if most == len(characters):
            break
    return best


def font_for(text: str) -> str:
    """Returns the file of the font that has the most of the text's characters."""
    return _font_with(frozenset(each for each in text if not each.isspace()))


def _default_font() -> str:
    return str(findfont(FontProperties()))


@cache
def _fonts() -> list[str]:
    """Matplotlib's own comes first, and then the system's, with plain ones before bold and slanted ones."""
    styles = ("bold", "italic", "oblique", "serif", "mono", "lastresort")
    others = sorted(findSystemFonts(), key=lambda path: (sum(each in path.lower() for each in styles), path))
    return [_default_font(), *others]


def set_fonts(figure: FigureBase) -> None:
    """Gives each text that the default font cannot draw a font of the system that can."""
    for text in figure.findobj(Text):
        if not text.get_text().isascii() and (path := font_for(text.get_text())) != _default_font():
            text.set_fontproperties(FontProperties(fname=path, size=text.get_fontsize()))
