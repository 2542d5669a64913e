"""What ProbLog has built in: the part that is read, and a name for the rest."""

from __future__ import annotations

from contreason.diagnostics import InputError, Span


def _signatures(arity: int, names: str) -> set[tuple[str, int]]:
    return {(name, arity) for name in names.split()}


CALCULATED = _signatures(2, r"=:= =\= < > =< >=")
"""Tests that calculate both their sides."""
INFIX_TESTS = CALCULATED | _signatures(2, r"is = \= == \== @< @> @=< @>=")
NAMED_TESTS = (
    _signatures(1, "var nonvar ground atom atomic number integer float compound callable is_list")
    | _signatures(1, "simple primitive rational dbreference")
    | _signatures(2, "succ")
    | _signatures(3, "between plus compare")
    | {("error", arity) for arity in range(1, 10)}
)
PRINTING = {("nl", 0)} | {
    (name, arity)
    for name in ("write", "writeln", "writenl", "debugprint")
    for arity in range(1, 10)
}
CONTROL = (
    _signatures(0, "true fail false")
    | _signatures(1, r"\+ not once")
    | {(name, arity) for name in ("call", "call_nc") for arity in range(1, 10)}
)
FUNCTIONS = (
    _signatures(0, "pi e epsilon inf")
    | _signatures(1, r"+ - \ abs sign integer float float_integer_part float_fractional_part")
    | _signatures(1, "ceiling floor round truncate exp log log10 sqrt gamma lgamma erf erfc")
    | _signatures(1, "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh")
    | _signatures(2, r"+ - * / // mod rem div ** ^ min max exp atan atan2 /\ \/ xor # >< << >>")
)

_OTHER_BUILT_INS = (
    _signatures(1, "consult unknown use_module possible cmd_args")
    | _signatures(2, r"=.. =@= \=@= length sort use_module module subquery atom_number nocache")
    | _signatures(2, "numbervars varnumbers subsumes_term subsumes_chk clause create_scope")
    | _signatures(2, "find_scope")
    | _signatures(3, "findall all all_or_none arg functor subquery sample_uniform1")
    | _signatures(3, "numbervars clause subquery_in_scope")
    | {("subquery", 5), ("subquery_in_scope", 4), ("subquery_in_scope", 6)}
    | {(n, a) for n in ("try_call", "call_in_scope") for a in range(1, 11)}
)
_NOTATIONS = {
    ("!", 0): "the cut",
    ("->", 2): "if-then-else",
    ("*->", 2): "if-then-else",
    ("-->", 2): "a grammar rule",
    (":", 2): "a module or scope",
    ("~", 2): "a distribution",
    ("~=", 2): "a distribution",
    ("|", 2): "'|' between goals",
    ("::", 2): "a chance inside a body",
    (":-", 2): "a clause inside a clause",
    ("<-", 2): "a clause inside a clause",
}
REFUSED = {key: f"the built-in {key[0]}/{key[1]}" for key in _OTHER_BUILT_INS} | _NOTATIONS
BUILT_IN = INFIX_TESTS | NAMED_TESTS | PRINTING | CONTROL | REFUSED.keys()
CHANGES_PROGRAM = _signatures(1, "assert asserta assertz retract retractall")
"""These come from a library, so a program may define its own."""

OUTSIDE = "is outside the part of ProbLog that contreason reads"
_COUNT = "to count or add up, a .fol file has count(...) and sum(...)"
_CASES = "give each case a clause of its own, and exclude the others with \\+"
_HINTS = {
    "the cut": _CASES,
    "if-then-else": "write (If, Then ; \\+ If, Else)",
    "a list": "state its members as facts, such as item(1, a)",
    "a distribution": "list its values in a choice: 0.3::size(1); 0.7::size(2)",
    "'|' between goals": "write ';'",
    "the built-in findall/3": _COUNT,
    "the built-in all/3": _COUNT,
}


def outside(what: str, span: Span | None, hint: str | None = None) -> InputError:
    return InputError(f"{what} {OUTSIDE}", span, hint or _HINTS.get(what))
