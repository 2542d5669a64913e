"""Writes the generated tables in kb/. Run it from the repository root."""

import csv
import random
from pathlib import Path

FEATURES = ["mass", "height", "wing", "leg", "bill", "tail", "speed", "diving"]
# The centre of each kind's Gaussian cluster, on an arbitrary scale, and a name for its first row.
KINDS = {
    "bird": ([2, 2, 7, 4, 6, 6, 7, 2], "tweety"),
    "penguin": ([4, 4, 3, 2, 7, 3, 3, 7], "pingu"),
    "cow": ([8, 7, 1, 7, 2, 7, 3, 1], "daisy"),
    "superpenguin": ([4, 4, 3, 2, 11, 0, 6, 10], "kowalski"),
}


def write_animals(path, counts, seed):
    generator = random.Random(seed)
    with Path(path).open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["name", "kind", *FEATURES])
        for kind, count in counts.items():
            centre, first = KINDS[kind]
            for number in range(count):
                values = [f"{generator.gauss(mean + 2, 0.7):.2f}" for mean in centre]
                writer.writerow([f"{kind}{number}" if number else first, kind, *values])


def write_blobs(path, seed):
    """As in LTNtorch's clustering example: 50 points around a centre in each quadrant."""
    generator = random.Random(seed)
    with Path(path).open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["name", "east", "north"])
        for blob, signs in enumerate([(-1, -1), (1, -1), (-1, 1), (1, 1)]):
            centre = [sign * generator.uniform(0.2, 0.8) for sign in signs]
            for number in range(50):
                point = [f"{generator.gauss(mean, 0.1):.4f}" for mean in centre]
                writer.writerow([f"{'abcd'[blob]}{number}", *point])


def write_disc(path, seed):
    """As in LTNtorch's binary example: 100 points, and whether each is within 0.3 of the middle."""
    generator = random.Random(seed)
    with Path(path).open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["east", "north", "in_disc", "split"])
        for number in range(100):
            point = [round(generator.random(), 4) for _ in range(2)]
            is_inside = sum((value - 0.5) ** 2 for value in point) < 0.09
            writer.writerow([*point, int(is_inside), "train" if number < 50 else "test"])


if __name__ == "__main__":
    write_animals("kb/animals.csv", {"bird": 100, "penguin": 50, "cow": 100}, seed=0)
    write_animals("kb/superpenguins.csv", {"superpenguin": 25}, seed=1)
    write_blobs("kb/blobs.csv", seed=0)
    write_disc("kb/disc.csv", seed=0)
