"""Writes the TextMate grammar in `editors/` from the patterns of the Pygments lexer."""

import json
from pathlib import Path

from contreason.language.highlighting import PATTERNS

GRAMMAR = Path(__file__).parents[1] / "editors" / "vscode" / "fol.tmLanguage.json"
SCOPES = {
    "comment": "comment.line",
    "string": "string.quoted.double",
    "opener": "storage.type",
    "clause": "keyword.other",
    "word": "keyword.control",
    "number": "constant.numeric",
    "variable": "variable.parameter",
    "operator": "keyword.operator",
}


def grammar():
    patterns = [{"name": f"{SCOPES[kind]}.fol", "match": match} for kind, match in PATTERNS.items()]
    whole = {"name": "contreason", "scopeName": "source.fol", "fileTypes": ["fol"]}
    return json.dumps(whole | {"patterns": patterns}, indent=2, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    GRAMMAR.write_text(grammar(), encoding="utf-8")
