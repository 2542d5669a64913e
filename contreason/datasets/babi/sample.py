"""What `--data sample` gives in place of a file. It is read as any other text is."""

import random


def generated_stories(count: int, seed: str) -> str:
    """Stories in the format of the first task: people move, and are asked after."""
    generator = random.Random(seed)
    people = ["Asha", "Bram", "Chen", "Dora"]
    places = ["attic", "barn", "cellar", "library", "orchard", "porch"]
    lines = []
    for _ in range(count):
        whereabouts: dict[str, tuple[str, int]] = {}
        for number in range(1, 16):
            if number % 3:
                person, place = generator.choice(people), generator.choice(places)
                whereabouts[person] = place, number
                lines.append(f"{number} {person} went to the {place}.")
            else:
                person, (place, source) = generator.choice(list(whereabouts.items()))
                lines.append(f"{number} Where is {person}?\t{place}\t{source}")
    return "\n".join(lines)
