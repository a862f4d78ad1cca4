"""Choose a few photos and shift them as `augment` would; `sheet` draws the result."""

import math
from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import islice, product

import numpy as np
from PIL import Image, ImageOps, PngImagePlugin

from ...dataset import selection
from ...dataset.dataset import Dataset
from ...dataset.find import find_dataset
from ...dataset.layout.fields import Photo, photos_in
from ...dataset.overview import check_has_photos
from ...dataset.tree.paths import suffix_of
from ...errors import BadFile, Failure, FancyPCAError, NoUsableImage
from ...files import MEGABYTE, StrPath, check_replaceable, save
from ...images.formats import SUFFIXES
from ...images.opening import EncodedImage
from ...images.picture import on_white, to_pixels
from ...images.thumbnail import thumbnail
from ...options import LADDER, PAPER_SCALE, Options, Setting, check_strength
from ...own_files import PREVIEW_TAG, is_preview
from ...pca.moments import Moments
from ...pca.shift import Basis, Pixels, add_shift, brightness, with_colour
from ...pca.stats import Stats
from ...pca.white import White
from ...statistics import StatsSource, resolve_stats, two_digits
from ..ranges import white_for_thumbnails
from .sheet import TILE, Column, draw_sheet

MOST_SETTINGS = 12
_USUAL_SCALES = (PAPER_SCALE, 0.3, 0.6, 1)
_PHOTOS_TRIED = 16  # these supply the rows, and the pixels of the panel
_PHOTOS_SEEN = 64  # at the start of a shard
_BYTES_FOR_THE_PANEL = 5 * MEGABYTE  # beyond this, only the rows are worth the wait
_PIXEL_STRIDE = 23
# One for each row. At one deviation along every axis, a draw gives just the typical shift.
_TYPICAL_DRAWS = [(1, 1, -1), (1, -1, 1), (1, -1, -1), (1, 1, 1)]
ROWS = len(_TYPICAL_DRAWS)


def write_preview(picture: Image.Image, output: StrPath) -> None:
    tag, buffer = PngImagePlugin.PngInfo(), BytesIO()
    tag.add_text(*PREVIEW_TAG)
    picture.save(buffer, "PNG", pnginfo=tag, compress_level=3)
    save(output, buffer.getvalue())


def check_output(output: StrPath) -> None:
    if output == "-" or suffix_of(str(output)) in SUFFIXES - {".png"}:
        raise FancyPCAError(f"-o {output}: a preview is a PNG file; give it a name such as a.png")
    check_replaceable(output, "preview that fancypca wrote", is_preview)


def settings_to_show(methods: Sequence[str], scales: Sequence[float]) -> Sequence[Setting]:
    """Each method at each scale; or with neither, what `tune` tries."""
    if not (methods or scales):
        return LADDER
    pairs = product(dict.fromkeys(methods or ["pca"]), sorted(set(scales or _USUAL_SCALES)))
    settings = [Setting(*pair) for pair in pairs]
    for setting in settings:
        check_strength(*setting)
    if len(settings) > MOST_SETTINGS:
        raise FancyPCAError(
            f"a preview has room for {MOST_SETTINGS} pairs of --method and --alpha-scale"
        )
    return settings


def run_preview(
    source: StrPath, given_stats: StatsSource, settings: Sequence[Setting], options: Options
) -> Image.Image:
    stats = resolve_stats(given_stats).stats
    tiles = list(_tiles(source, options, stats))

    colours = np.concatenate([_visible(tile)[::_PIXEL_STRIDE] for tile in tiles])
    of_the_sample = Stats.of(Moments.of(colours.T))
    shown = stats or of_the_sample
    if shown.mean is None:
        shown = Stats(shown.eigenvalues, shown.eigenvectors, of_the_sample.mean)

    stats_by_row = [stats or Stats.of(Moments.of(_visible(tile).T)) for tile in tiles[:ROWS]]
    columns = _columns(stats_by_row, settings)
    rows: list[list[Pixels]] = []
    for tile, own, draw in zip(tiles, stats_by_row, _TYPICAL_DRAWS, strict=False):
        shifts = [np.multiply(Basis(own, c.method).shift(draw), c.scale) for c in columns]
        pictures = [tile, *(_both_ends(tile, shift) for shift in shifts)]
        rows.append([with_colour(on_white(each)) for each in pictures])
    return draw_sheet(columns, rows, shown, colours)


def _columns(stats_by_row: list[Stats], settings: Sequence[Setting]) -> list[Column]:
    """One for each setting, then the per-channel baseline, as strong as the strongest."""

    def column(method: str, scale: float) -> Column:
        shifts = [Basis(stats, method).typical_shift(scale) for stats in stats_by_row]
        return Column(method, scale, math.sqrt(np.square(shifts).mean()))

    columns = [column(*setting) for setting in settings]
    strongest = max(each.typical_shift for each in columns)
    unit = column("channel", 1).typical_shift
    if unit and all(each.method != "channel" for each in columns):
        columns.append(column("channel", two_digits(strongest / unit)))
    return columns


def _both_ends(tile: Pixels, shift: Pixels) -> Pixels:
    """The darker end of a draw on the left, and its opposite on the right."""
    lighter = shift if brightness(shift.tolist()) > 0 else -shift
    left, right = np.hsplit(tile, 2)
    return np.hstack([add_shift(left, (-lighter).tolist()), add_shift(right, lighter.tolist())])


def _tiles(source: StrPath, options: Options, stats: Stats | None) -> Iterator[Pixels]:
    """Indexes can take a minute to read, and held-out photos do no harm in a preview."""
    dataset = find_dataset(source, options, with_indexes=False)
    check_has_photos(dataset, source)
    white = white_for_thumbnails(options.white, stats, dataset)
    failures: list[Failure] = []
    shown = spent = 0
    for name, encoded, _ in _some_photos(dataset, options.seed, failures):
        try:
            yield _tile(encoded, white)
            shown += 1
            spent += len(encoded.data)
        except BadFile as error:
            failures.append(Failure(name, str(error)))
        if shown >= ROWS and spent > _BYTES_FOR_THE_PANEL:
            break
    if not shown:
        raise NoUsableImage(f"no usable image in {source}: none that was tried", failures)


def _some_photos(dataset: Dataset, seed: int, failures: list[Failure]) -> Iterator[Photo]:
    """Of shards, only the starts of a few are read."""
    if dataset.is_sharded:
        paths = selection.random_subset(dataset.to_shift, ROWS, seed)
    else:
        paths = selection.random_subset(dataset.photos, _PHOTOS_TRIED, seed)
    rest = []
    for path in paths:
        try:
            photos = islice(photos_in(dataset.source, path, dataset.shards.get(path)), _PHOTOS_SEEN)
            chosen = sorted(photos, key=lambda photo: selection.rank(photo.name, seed))
        except BadFile as error:
            failures.append(Failure(path, str(error)))
            continue
        yield from chosen[:1]
        rest += chosen[1 : _PHOTOS_TRIED // len(paths)]
    yield from rest


def _tile(encoded: EncodedImage, white: White) -> Pixels:
    """Grey or RGB, with alpha, upright and cropped to fit."""
    image = thumbnail(encoded, max(TILE), white)
    tile = to_pixels(ImageOps.fit(image, TILE, Image.Resampling.BICUBIC, centering=(0.5, 0.25)))
    if not tile[..., -1].any():
        raise BadFile("its middle is fully transparent")
    return tile


def _visible(tile: Pixels) -> Pixels:
    colours: Pixels = with_colour(tile)[tile[..., -1] > 0, :3]
    return colours
