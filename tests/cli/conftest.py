import random
import shutil

import pytest

import contreason

LOANS = """
domain Row from "loans.csv" features all
predicate repaid(Row) from repaid

rule minors: age(X) < 18 -> not repaid(X)
rule wealthy: income(X) > 500 -> repaid(X)
default earners: income(X) > 40 -> repaid(X)
default artists: income(X) > 40 and job(X) = "artist" -> not repaid(X)
default poor: income(X) <= 40 -> repaid(X)
default ancients: age(X) > 150 -> repaid(X)
"""


def loans_table(count):
    """Adults repay if they earn over 40 and are no artists, so the default `poor` is wrong."""
    draws, rows = random.Random(0), ["id,age,job,income,applied,repaid"]
    for number in range(count):
        age, job = draws.randint(15, 70), draws.choice(["clerk", "artist", "nurse"])
        income = round(draws.uniform(5, 80), 2)
        repaid = "yes" if age >= 18 and income > 40 and job != "artist" else "no"
        rows.append(f"a{number},{age},{job},{income},2024-{number % 12 + 1:02}-15,{repaid}")
    return "\n".join(rows) + "\n"


@pytest.fixture(scope="session")
def trained_loans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loans")
    (folder / "loans.csv").write_text(loans_table(400))
    (folder / "loans.fol").write_text(LOANS)
    contreason.train(folder / "loans.fol", out=folder / "run")
    return folder


@pytest.fixture
def loans(trained_loans):
    """Puts `loans.csv`, `loans.fol` and their `run` in the current folder."""
    shutil.copytree(trained_loans, ".", dirs_exist_ok=True)
