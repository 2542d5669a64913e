"""A MkDocs hook. The words after a code block's language are for the tests that run it."""

import re


def on_page_markdown(markdown, **_):
    titled = re.sub(r"(?m)^(```\w+) file=(\S+)$", r'\1 title="\2"', markdown)
    return re.sub(r"(?m)^(```\w+) (long|slurm)$", r"\1", titled)
