"""Copy the openly licensed photos that scikit-image bundles into a folder.

astronaut.png          Eileen Collins, by NASA; public domain
chelsea.png            by Stefan van der Walt; CC0
coffee.png             by Rachel Michetti, courtesy of Pikolo Espresso Bar; CC0
rocket.jpg             the launch of DSCOVR on a Falcon 9, by SpaceX; public domain
"""

import shutil
import sys
from importlib.metadata import files
from pathlib import Path

NAMES = ["astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg"]


def demo_photos():
    return sorted(Path(file.locate()) for file in files("scikit-image") if file.name in NAMES)


def copy_to(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for photo in demo_photos():
        shutil.copyfile(photo, folder / photo.name)
    return folder


if __name__ == "__main__":
    copy_to(Path(sys.argv[1]))
