"""How far the product is from its references. The tests bound these; the benchmark prints them."""

import numpy as np
from helpers import EIGENVALUES, in_grey, paper_shift, read, rms, rows
from PIL import Image
from skimage.transform import resize

BROAD = np.sqrt(EIGENVALUES + 0.01)  # the lengths of the axes under pca-broad


def reference_recipe(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    pixels = np.concatenate([resize(read(path), (256, 256)).reshape(-1, 3) for path in files])
    values, vectors = np.linalg.eigh(np.cov(pixels.T))
    return values[::-1], vectors[:, ::-1]


def fit_errors(stats, values, vectors):
    """The largest relative error of an eigenvalue, and the largest angle in degrees."""
    cosine = np.abs((stats.eigenvectors * vectors).sum(axis=0)).min()
    return np.abs(stats.eigenvalues / values - 1).max(), np.degrees(np.arccos(min(cosine, 1)))


def copy_errors(source, out, lengths=EIGENVALUES):
    """For each first copy: RMS error, the worst channel's mean error, size and RMS shift."""
    errors = []
    for row in rows(out):
        if row["copy"] == 1:
            old, new = source / row["source"], out / row["output"]
            shift = paper_shift(row["alpha"], lengths)
            with Image.open(old) as image:
                shift = in_grey(shift) if image.mode == "L" else shift
            exact = np.clip(read(old) + shift.astype(np.float32), 0, 255)
            error = read(new) - exact
            mean_error = np.abs(error.mean(axis=(0, 1), dtype=np.float64)).max()
            size = new.stat().st_size / old.stat().st_size
            errors.append((rms(error), mean_error, size, rms(shift)))
    return np.array(errors).T
