"""Lay out the preview: a grid of shifted photos, above a panel of the principal axes."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from ...images.picture import to_image
from ...pca.shift import Pixels
from ...pca.stats import Stats
from ...statistics import two_digits

TILE = (200, 150)
_MARGIN, _GAP, _BASELINE_GAP = 24, 6, 18
_HEADING, _PANEL_HEADING, _PLOT_HEIGHT = 52, 64, 220
_NARROWEST = 1000
_PAPER, _INK, _FAINT_INK, _PLOT, _RULE = "#ffffff", "#1c2128", "#636c76", "#dfe3e8", "#b4bcc6"
_LEGEND = "The halves of each picture show the darker and the lighter end of a typical draw."
_DEVIATIONS = 2  # how far to either side of the mean an axis's colours are shown


class Column(NamedTuple):
    method: str
    scale: float
    typical_shift: float


def draw_sheet(
    columns: list[Column], rows: list[list[Pixels]], stats: Stats, colours: Pixels
) -> Image.Image:
    """Each row is the original and then a tile per column. `colours` are (count, 3) pixels."""
    lefts = [_MARGIN + index * (TILE[0] + _GAP) for index in range(len(columns) + 1)]
    if columns[-1].method == "channel" != columns[0].method:
        lefts[-1] += _BASELINE_GAP
    grid_bottom = _MARGIN + _HEADING + len(rows) * (TILE[1] + _GAP)
    panel_top = grid_bottom + 2 * _MARGIN
    width = max(lefts[-1] + TILE[0] + _MARGIN, _NARROWEST)
    sheet = Image.new("RGB", (width, panel_top + _PANEL_HEADING + _PLOT_HEIGHT + _MARGIN), _PAPER)

    _heading(sheet, lefts[0], _MARGIN, "Original", "")
    for left, (method, scale, typical) in zip(lefts[1:], columns, strict=True):
        note = f"typical shift {two_digits(typical):g} levels"
        _heading(sheet, left, _MARGIN, f"{method}, scale {scale:g}", note)
    _text(sheet, (lefts[1], grid_bottom + 2), _LEGEND, 15, _FAINT_INK)
    for number, tiles in enumerate(rows):
        for left, tile in zip(lefts, tiles, strict=True):
            _paste(sheet, tile, left, _MARGIN + _HEADING + number * (TILE[1] + _GAP))

    third = (width - 4 * _MARGIN) // 3
    projected = stats.project(colours)
    for axis in (1, 2):
        left = _MARGIN + (axis - 1) * (third + _MARGIN)
        title = f"Pixels along axes 1 and {axis + 1}"
        _heading(
            sheet, left, panel_top + 12, title, f"axis 1 across, axis {axis + 1} up, to one scale"
        )
        plot = _scatter(projected, axis, colours, third)
        sheet.paste(plot, (left, panel_top + _PANEL_HEADING))
    _axis_colours(sheet, stats, 3 * _MARGIN + 2 * third, panel_top, third)
    return sheet


def _paste(sheet: Image.Image, pixels: Pixels, left: int, top: int) -> None:
    """A thin frame keeps white pixels apart from the paper."""
    sheet.paste(ImageOps.expand(to_image(pixels), 1, _PLOT), (left - 1, top - 1))


def _text(
    sheet: Image.Image, at: tuple[int, int], text: str, size: int, ink: str, anchor: str = "la"
) -> None:
    ImageDraw.Draw(sheet).text(at, text, ink, ImageFont.load_default(size), anchor)


def _heading(sheet: Image.Image, left: int, top: int, title: str, note: str) -> None:
    _text(sheet, (left, top), title, 18, _INK)
    _text(sheet, (left, top + 24), note, 15, _FAINT_INK)


def _scatter(projected: Pixels, axis: int, colours: Pixels, width: int) -> Image.Image:
    """Each pixel is a dot in its own colour. The lines cross at the mean."""
    low, high = min(projected[:, 0].min(), 0), max(projected[:, 0].max(), 0)
    tallest = np.quantile(np.abs(projected[:, 1:]), 0.995)
    zoom = 0.94 * min(width / max(high - low, 1e-3), _PLOT_HEIGHT / 2 / max(tallest, 1e-3))
    origin = round(width / 2 - zoom * (low + high) / 2), _PLOT_HEIGHT // 2

    plot = Image.new("RGB", (width, _PLOT_HEIGHT), _PLOT)
    pen = ImageDraw.Draw(plot)
    pen.line([(0, origin[1]), (width, origin[1])], _RULE)
    pen.line([(origin[0], 0), (origin[0], _PLOT_HEIGHT)], _RULE)
    x = (origin[0] + zoom * projected[:, 0]).round().astype(int)
    y = (origin[1] - zoom * projected[:, axis]).round().astype(int)
    inside = (x >= 0) & (x < width - 1) & (y >= 0) & (y < _PLOT_HEIGHT - 1)
    canvas = np.array(plot)
    for right, down in np.ndindex(2, 2):
        canvas[y[inside] + down, x[inside] + right] = colours[inside]
    return Image.fromarray(canvas)


def _axis_colours(sheet: Image.Image, stats: Stats, left: int, top: int, width: int) -> None:
    note = f"the mean colour, from -{_DEVIATIONS} to +{_DEVIATIONS} deviations"
    _heading(sheet, left, top + 12, "The principal axes", note)
    steps = np.linspace(-_DEVIATIONS, _DEVIATIONS, width)[:, None]
    for axis, share in enumerate(stats.shares):
        y = top + _PANEL_HEADING + axis * 80
        _text(sheet, (left, y), f"Axis {axis + 1}", 15, _INK)
        _text(sheet, (left + width, y), f"{share:.1%} of the variance", 15, _INK, anchor="ra")
        along = stats.mean + steps * np.sqrt(stats.eigenvalues[axis]) * stats.eigenvectors[:, axis]
        ramp = (255 * along.clip(0, 1)).round().astype(np.uint8)
        _paste(sheet, np.tile(ramp, (36, 1, 1)), left, y + 24)
