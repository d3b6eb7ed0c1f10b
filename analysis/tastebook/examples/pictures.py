"""Draw simple pictures of the demo's simulated images, when the gallery asks for them.

The demo has no image files. An image's name is a recipe, such as "simulated:0.4;-1.2", which holds
the numbers that its picture is drawn from.
"""

import colorsys
import math

import numpy as np
from PIL import Image, ImageDraw

from tastebook.core.arrays import Floats

PREFIX = "simulated:"
_SIDE = 512


def recipes(appeal: Floats, vividness: Floats, *features: Floats) -> list[str]:
    """Return each image's recipe. `appeal` is in standard deviations."""
    names = []
    for row in np.column_stack([appeal, vividness, *features]):
        names.append(PREFIX + ";".join(f"{number:.1f}" for number in row))
    return names


def _to_unit_interval(number: float) -> float:
    return 0.5 + math.atan(number) / math.pi


def draw(recipe: str) -> Image.Image:
    """Return a landscape: jagged and cluttered if it is unappealing, and saturated if vivid."""
    rng = np.random.default_rng(list(recipe.encode()))  # so a recipe always gives one picture
    numbers = [float(text) for text in recipe.removeprefix(PREFIX).split(";")]
    numbers.extend(rng.normal(size=3))  # for the features that the recipe may lack
    appeal = _to_unit_interval(numbers[0])
    vividness = _to_unit_interval(numbers[1])
    hue = _to_unit_interval(numbers[2])
    horizon = _to_unit_interval(numbers[3])
    sun_position = _to_unit_interval(numbers[4])
    ugliness = (1 - appeal) ** 3

    def colour(hue_shift: float, lightness: float) -> tuple[int, ...]:
        rgb = colorsys.hls_to_rgb((1.5 * hue + hue_shift) % 1, lightness, vividness**1.5)
        return tuple(int(255 * channel) for channel in rgb)

    # The sky and the sun.
    picture = Image.new("RGB", (_SIDE, _SIDE), colour(0, 0.85))
    pen = ImageDraw.Draw(picture)
    pen.circle((sun_position * _SIDE, 0.25 * _SIDE), 0.11 * _SIDE, colour(0.45, 0.65))

    # Three ranges of hills, from far to near.
    x = np.linspace(0, 1, 40)
    for layer in range(3):
        y = 0.3 + 0.25 * horizon + 0.15 * layer + 0.06 * np.sin(7 * x + rng.uniform(0, 7))
        y += rng.normal(0, 0.07 * ugliness, len(x))
        ridge = [*zip(_SIDE * x, _SIDE * y, strict=True), (_SIDE, _SIDE), (0, _SIDE)]
        pen.polygon(ridge, colour(0.05 * layer, 0.62 - 0.16 * layer))

    # Clutter.
    for left, top in rng.uniform(0, _SIDE, (int(30 * ugliness), 2)):
        pen.rectangle((left, top, left + 36, top + 20), colour(rng.random(), 0.45))
    pen.text((12, _SIDE - 50), "simulated", "white", font_size=36)
    return picture
