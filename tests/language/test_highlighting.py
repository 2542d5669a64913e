"""The Pygments lexer and the TextMate grammar know the words that the parser knows."""

import json
import re
import tomllib
from pathlib import Path
from pkgutil import resolve_name

import pytest
from pygments import token

from contreason import bundled
from contreason.language.highlighting import FolLexer
from contreason.language.parsing import parser
from contreason.language.parsing.tokens import OPENERS, TERMINALS
from tools.write_textmate import GRAMMAR, grammar

ROOT = Path(__file__).parents[2]
USES = {word: f"{word} thing" for word in OPENERS}
USES |= {word: f"thing {word} thing" for word in (*parser._CLAUSES, "if")}
USES |= {word: f"{word}(one: thing)" for word in ("count", "sum")}
USES |= {
    text: f"thing {text} thing"
    for text, (kind, _) in TERMINALS.items()
    if text.isalpha() or kind[0] != "_"
}


def test_every_named_terminal_of_the_grammar_has_a_use_here():
    declared = re.findall(
        r"%declare (.*)", (ROOT / "contreason/language/parsing/grammar.lark").read_text()
    )
    known = {kind for kind, _ in TERMINALS.values()} | {*OPENERS.values()}
    known |= {f"_{word.upper()}" for word in USES} | {"AGGREGATE"}
    assert set(" ".join(declared).split()) - known == {
        "NAME",
        "TITLE",
        "NUMBER",
        "LEARNED",
        "_INDEX",
    }


def test_both_mark_each_keyword_and_operator_and_no_name():
    assert GRAMMAR.read_text(encoding="utf-8") == grammar(), "run tools/write_textmate.py"
    anything = re.compile("|".join(p["match"] for p in json.loads(grammar())["patterns"]))
    for word, line in USES.items():
        kinds = {text: kind for kind, text in FolLexer().get_tokens(line)}
        assert kinds[word] in token.Keyword or kinds[word] in token.Operator, line
        assert kinds["thing"] is token.Name
        assert word in anything.findall(line), line


@pytest.mark.parametrize("name", ["label", "count", "android", "define"])
def test_a_word_is_a_name_where_the_parser_takes_it_for_one(name):
    assert (token.Name, name) in FolLexer().get_tokens(f"{name}(a) -> b")


def test_it_is_registered_and_keeps_the_text_of_the_bundled_files():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert resolve_name(project["entry-points"]["pygments.lexers"]["fol"]) is FolLexer
    for path in bundled.files("kb"):
        text = path.read_text(encoding="utf-8")
        assert "".join(part for _, part in FolLexer().get_tokens(text)) == text
