"""A MkDocs hook, for pages that are written for the tests and for GitHub."""

import re


def on_page_markdown(markdown, **_):
    # The words after a code block's language are for the tests that run it.
    titled = re.sub(r"(?m)^(```\w+) file=(\S+)$", r'\1 title="\2"', markdown)
    plain = re.sub(r"(?m)^(```\w+) (long|slurm)$", r"\1", titled)
    # GitHub needs a bar in a table's code escaped, and MkDocs would show the backslash.
    return re.sub(r"`[^`\n]+`", lambda code: code[0].replace("\\|", "|"), plain)
