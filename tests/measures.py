"""How far the product is from its references. The tests bound these; the benchmark prints them."""

import numpy as np
from helpers import paper_shift, read, rms, rows
from skimage.transform import resize


def reference_recipe(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    pixels = np.concatenate([resize(read(path), (256, 256)).reshape(-1, 3) for path in files])
    values, vectors = np.linalg.eigh(np.cov(pixels.T))
    return values[::-1], vectors[:, ::-1]


def fit_errors(stats, values, vectors):
    """The largest relative error of an eigenvalue, and the largest angle in degrees."""
    cosine = np.abs((stats.eigenvectors * vectors).sum(axis=0)).min()
    return np.abs(stats.eigenvalues / values - 1).max(), np.degrees(np.arccos(min(cosine, 1)))


def copy_errors(source, out):
    """For each first copy: RMS error, the worst channel's mean error, and relative file size."""
    errors = []
    for row in rows(out):
        if row["copy"] == 1:
            old, new = source / row["source"], out / row["output"]
            exact = np.clip(read(old) + paper_shift(row["alpha"]).astype(np.float32), 0, 255)
            error = read(new) - exact
            mean_error = np.abs(error.mean(axis=(0, 1), dtype=np.float64)).max()
            errors.append((rms(error), mean_error, new.stat().st_size / old.stat().st_size))
    return np.array(errors).T
