"""The fonts that figures are set in. matplotlib is imported only when they are asked about."""

from collections.abc import Iterable

_FALLBACKS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "Arial Unicode MS", "Microsoft YaHei", "Droid Sans Fallback")
_ALWAYS_THERE = "\u024f"


def families() -> list[str]:
    from matplotlib import font_manager

    installed = set(font_manager.get_font_names())
    return ["DejaVu Sans", *(font for font in _FALLBACKS if font in installed)]


def lacking(texts: Iterable[str]) -> list[str]:
    """The characters that no font has."""
    if not (rare := sorted(one for one in set("".join(texts)) if one > _ALWAYS_THERE and one.isprintable())):
        return []
    from matplotlib import font_manager

    fonts = [font_manager.get_font(font_manager.findfont(family)) for family in families()]
    return [one for one in rare if not any(font.get_char_index(ord(one)) for font in fonts)]
