from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image


@pytest.fixture
def dots(write):
    """Black images of 16 by 16 with a dot at (8, 8): as a task, and as a file's domain."""
    Path("dots").mkdir()
    rows = ["image,lit"]
    for number in range(12):
        image = Image.new("L", (16, 16))
        image.putpixel((8, 8), 255 if number % 2 else 100)
        image.save(f"dots/dot{number}.png")
        rows.append(f"dots/dot{number}.png,{bool(number % 2)}")
    write("dots.csv", "\n".join(rows) + "\n")
    write("lit.fol", "domain D\npredicate bright(D)\ninput a in D\nlabel lit\nlit <-> bright(a)\n")
    return SimpleNamespace(
        task=write("dots.toml", 'knowledge = "lit.fol"\nexamples = "dots.csv"\n'),
        domain=write("dots.fol", 'domain D from "dots"\npredicate bright(D)\nbright(X)\n'),
    )
