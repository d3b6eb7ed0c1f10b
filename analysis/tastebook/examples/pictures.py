"""Simple pictures of the demo's simulated images, drawn when they are asked for."""

import colorsys
import math

import numpy as np
from PIL import Image, ImageDraw

from tastebook.core.arrays import Floats

PREFIX = "simulated:"
_SIDE = 512


def recipes(appeal: Floats, vividness: Floats, *features: Floats) -> list[str]:
    """Names that hold all that a picture is drawn from. `appeal` is in standard deviations."""
    return [
        PREFIX + ";".join(f"{x:.1f}" for x in row)
        for row in np.column_stack([appeal, vividness, *features])
    ]


def draw(recipe: str) -> Image.Image:
    """A landscape. The less appealing it is, the more jagged and cluttered; the more vivid, the more saturated."""
    numbers = [float(x) for x in recipe.removeprefix(PREFIX).split(";")]
    rng = np.random.default_rng(list(recipe.encode()))
    appeal, vivid, hue, height, sun = (
        0.5 + math.atan(x) / math.pi for x in [*numbers, *rng.normal(size=3)][:5]
    )

    def colour(turn: float, light: float) -> tuple[int, ...]:
        return tuple(
            int(255 * x) for x in colorsys.hls_to_rgb((1.5 * hue + turn) % 1, light, vivid**1.5)
        )

    pen = ImageDraw.Draw(picture := Image.new("RGB", (_SIDE, _SIDE), colour(0, 0.85)))
    pen.circle((sun * _SIDE, 0.25 * _SIDE), 0.11 * _SIDE, colour(0.45, 0.65))
    x = np.linspace(0, 1, 40)
    for layer in range(3):
        y = 0.3 + 0.25 * height + 0.15 * layer + 0.06 * np.sin(7 * x + rng.uniform(0, 7))
        y += rng.normal(0, 0.07 * (1 - appeal) ** 3, len(x))
        ridge = [*zip(_SIDE * x, _SIDE * y, strict=True), (_SIDE, _SIDE), (0, _SIDE)]
        pen.polygon(ridge, colour(0.05 * layer, 0.62 - 0.16 * layer))
    for left, top in rng.uniform(0, _SIDE, (int(30 * (1 - appeal) ** 3), 2)):
        pen.rectangle((left, top, left + 36, top + 20), colour(rng.random(), 0.45))
    pen.text((12, _SIDE - 50), "simulated", "white", font_size=36)
    return picture
