"""The oracle: what a user gets by including the written file and asking about each row."""

import re
from pathlib import Path

import contreason


def asked(knowledge, text, names, values=None):
    """Each row's answer for `y`, or `None`. The labels are first taken out of the knowledge."""
    Path("induced.fol").write_text(text, encoding="utf-8")
    listed = ", ".join('"' + value.replace('"', '""') + '"' for value in values or ())
    unlabelled = re.sub(
        r"(y\(\w+\)) from .*", lambda m: m[1] + f" in {{{listed}}}" * bool(values), knowledge
    )
    reasoner = contreason.Reasoner(contreason.parse(f'{unlabelled}\ninclude "induced.fol"'))
    assert not [note for note in reasoner.warnings if "never tolerated" in note.message]
    if not values:
        statuses = (reasoner.ask(f"y({name})").status for name in names)
        return [{"true": True, "false": False}.get(status) for status in statuses]
    spelt = {value: '"' + value.replace('"', '""') + '"' for value in values}
    return [
        next((v for v in values if reasoner.ask(f"y({name}) = {spelt[v]}").status == "true"), None)
        for name in names
    ]


def save(frame, held_out):
    """As `rows.csv`, with names, and with the last rows held out."""
    split = ["train"] * (len(frame) - held_out) + ["test"] * held_out
    named = frame.assign(id=[f"r{row}" for row in range(len(frame))], split=split)
    named.to_csv("rows.csv", index=False)
    return named
