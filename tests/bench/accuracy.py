"""Print the accuracy of `fit`, of `--sample` and of the copies, for one folder of photos."""

import sys
from collections import Counter
from pathlib import Path

import numpy as np

from fancypca_cli import augment, fit

sys.path.append(str(Path(__file__).parents[1]))
from helpers import EIGENVALUES
from measures import BROAD, copy_errors, fit_errors, reference_recipe

SAMPLES, SEEDS = (10, 30, 100), 20


def main(images, out):
    whole = fit(images)
    error, angle = fit_errors(whole, *reference_recipe(images))
    print(
        f"\n{images}\nfit: eigenvalues within {error:.1%}, eigenvectors within {angle:.2f} degrees"
    )

    for count in (count for count in SAMPLES if 2 * count < whole.fitted.images):
        fits = [fit(images, sample=count, seed=seed) for seed in range(SEEDS)]
        errors = np.median(
            [np.abs(part.eigenvalues / whole.eigenvalues - 1) for part in fits], axis=0
        )
        print(f"--sample {count}: median error of each eigenvalue", *(f"{e:.0%}" for e in errors))

    for method, scale in ("pca", 0.1), ("pca", 1), ("pca-broad", 0.6):
        strength = {"method": method, "alpha_scale": scale}
        summary = augment(images, out, stats="imagenet", overwrite=True, **strength)
        routes = Counter(summary.routes)
        rms, mean, size, _ = copy_errors(images, out, EIGENVALUES if method == "pca" else BROAD)
        errors = " / ".join(f"{error:.2f}" for error in np.percentile(rms, [50, 90, 100]))
        print(
            f"{method} {scale}: RMS {errors}, mean {np.median(mean):.2f},",
            f"size {np.median(size):.2f},",
            f"spliced {routes['splice'] / routes.total():.0%},",
            f"by pixels {routes['pixels'] / routes.total():.0%}",
        )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
