"""Make the benchmark's generated inputs, in a process of their own."""

import json
import os
import sys
from pathlib import Path

import numpy as np
from PIL import Image

FORMATS = {
    "lossy WebP": (".lossy.webp", {"quality": 90}),
    "lossless WebP": (".webp", {"lossless": True}),
    "LZW TIFF": (".tif", {"compression": "tiff_lzw"}),
    "32x32 PNG": (".png", {}),
}


def formats(images, folder):
    photos = sorted(path for path in Path(images).rglob("*") if path.is_file())[:24]
    for name, (suffix, options) in FORMATS.items():
        Path(folder, name).mkdir(parents=True)
        for number, photo in enumerate(photos):
            image = Image.open(photo).convert("RGB")
            image = image.resize((32, 32)) if name.startswith("32x32") else image
            image.save(Path(folder, name, f"{number}{suffix}"), **options)


def small_files(folder, count, classes):
    """64x64 JPEGs: a hundred different ones, and hard links to them."""
    rng, paths = np.random.default_rng(0), []
    for number in range(int(count)):
        path = Path(
            folder, f"class{number % int(classes)}" if int(classes) else "", f"{number:07}.jpg"
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        if number < 100:
            coarse = Image.fromarray(rng.integers(0, 256, (8, 8, 3), np.uint8))
            coarse.resize((64, 64)).save(path, quality=95)
            paths.append(path)
        else:
            os.link(paths[number % 100], path)


def coco(folder, count):
    count = int(count)
    small_files(Path(folder, "train"), count, 0)
    outline = [[round(x, 2) for x in np.random.default_rng(0).uniform(0, 64, 24).tolist()]]
    box = {"bbox": [1, 2, 30, 40], "category_id": 1, "iscrowd": 0, "segmentation": outline}
    images = [
        {"id": n, "file_name": f"{n:07}.jpg", "width": 64, "height": 64} for n in range(count)
    ]
    annotations = [{"id": n, "image_id": n // 8, **box} for n in range(8 * count)]
    document = {"images": images, "annotations": annotations, "categories": [{"id": 1}]}
    Path(folder, "instances_train.json").write_text(json.dumps(document))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
