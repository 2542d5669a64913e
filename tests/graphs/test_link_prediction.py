"""Runs on a graph: what they learn, and how they are scored, asked, stored and taught."""

import csv
import io
import math
from itertools import permutations
from pathlib import Path

import pandas as pd
import pytest
import torch

import contreason
from contreason import InputError

SMALL = {"graph_dimensions": 16, "steps": 120, "learning_rate": 0.05}
TEAMS = {f"team{t}": [f"p{t}{n}" for n in range(5)] for t in range(4)}
EVERY = [(a, "works_with", b) for people in TEAMS.values() for a, b in permutations(people, 2)]
EVERY += [(person, "member", team) for team, people in TEAMS.items() for person in people]
TEST = EVERY[3::7]
TRAIN = [triple for triple in EVERY if triple not in TEST]
# Only a rule says how the new relation follows, since its one listed triple shows no pattern.
LEADS = [(people[0], "leads", team) for team, people in TEAMS.items()]
REPORTS = [(p, "reports_to", people[0]) for people in TEAMS.values() for p in people[1:]]
RULE = "default chain: member(X, Y) and leads(Z, Y) and X != Z -> reports_to(X, Z)"


def tsv(triples):
    return "".join("\t".join(triple) + "\n" for triple in triples)


def knowledge(triples, rules=""):
    return contreason.parse(f'graph Staff from "t"\n{rules}', tables={"t": pd.DataFrame(triples)})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("graph") / "run"
    contreason.train(knowledge(TRAIN + LEADS + REPORTS[:1]), out=out, **SMALL)
    return out


@pytest.fixture(scope="module")
def run(folder):
    return contreason.open_run(folder)


def test_hidden_triples_are_ranked_first_but_stay_unknown(run, folder, cli, write):
    found = cli("evaluate", folder, write("test.tsv", tsv(TEST)), "--json").json["metrics"]["Staff"]
    assert found["triples"] == len(TEST)
    assert found["mrr"] > 0.7
    assert found["hits_at_1"] <= found["mrr"] <= found["hits_at_10"]
    listed, hidden, wrong = map(
        run.ask, ["works_with(p00, p01)", "works_with(p00, p04)", "works_with(p00, p14)"]
    )
    assert (listed.status, hidden.status, wrong.status) == ("true", "unknown", "unknown")
    assert (listed.truth, hidden.truth > 0.5, wrong.truth < 0.1) == (1, True, True)
    assert run.ask("works_with(p00, X)").status == "unknown"


def test_ranks_are_those_of_a_count_over_every_candidate(run):
    asked, further = TEST[::2] + REPORTS[5:9], REPORTS[9:]
    known = {*TRAIN, *LEADS, REPORTS[0], *asked, *further}
    names, ranks = run.knowledge.sorts["Staff"].individuals, []
    for h, r, t in asked:
        for question, rival in ((f"{r}({h}, X)", (h, r, None)), (f"{r}(X, {t})", (None, r, t))):
            truths = {c.individuals["X"]: c.truth for c in run.rank(question).candidates}
            rivals = [n for n in names if tuple(part or n for part in rival) not in known]
            ranks.append(1 + sum(truths[n] > truths[h if rival[2] else t] for n in rivals))
    found = run.evaluate(pd.DataFrame(asked), known=pd.DataFrame(further)).metrics["Staff"]
    assert found.mrr == pytest.approx(sum(1 / rank for rank in ranks) / len(ranks))
    assert found.hits_at_3 == sum(rank <= 3 for rank in ranks) / len(ranks)
    assert found.known == len(known)


def test_tied_candidates_share_the_mean_rank():
    run = contreason.train(knowledge([("a", "r", "b"), ("c", "r", "d")]), steps=0)
    run._interpretation.networks.relation("r").vector.data.zero_()
    # Of the four candidates on each side, one makes a known triple. Three are tied.
    assert run.evaluate(pd.DataFrame([("a", "r", "d")])).metrics["Staff"].mrr == 1 / 2


def test_evaluate_tells_what_would_bend_its_figures(folder, cli, write):
    write("valid.tsv", tsv(TEST[1:]))
    outcome = cli("evaluate", folder, write("test.tsv", tsv([TRAIN[0], ("p0", "member", "team0")])))
    for part in ("test.tsv:2:1", "count as misses: 1 of 2", "trained on 1 of", "--known valid.tsv"):
        assert part in outcome.err
    alone = cli("evaluate", folder, write("bad.tsv", tsv([("p00", "membr", "team0")])))
    assert (alone.code, "did you mean 'member'" in alone.err) == (2, True)


def test_a_taught_rule_brings_the_triples_that_the_data_could_not(run):
    asked = pd.DataFrame(REPORTS[4:])
    taught = run.teach(RULE, **SMALL)
    before, after = (side.evaluate(asked).metrics["Staff"].mrr for side in (run, taught))
    assert before < 0.7 < 0.9 < after
    assert taught.evaluate(pd.DataFrame(TEST)).metrics["Staff"].mrr > 0.7
    assert taught.ask("reports_to(p21, p20)").status == "true"
    [reason] = taught.why("reports_to(p21, p20)").reasons
    assert (reason.role, reason.name) == ("wins", "chain")
    assert reason.formula == "member(p21, team2) and leads(p20, team2) -> reports_to(p21, p20)"


def test_what_strict_rules_entail_is_certain_before_any_training():
    rules = RULE.replace("default", "rule") + "\nreports_to(X, Y) -> not reports_to(Y, X)"
    run = contreason.train(knowledge(EVERY + LEADS + REPORTS[:1], rules), steps=0)
    up, down = run.ask("reports_to(p21, p20)"), run.ask("reports_to(p20, p21)")
    assert (up.status, up.truth, down.status, round(down.truth, 9)) == ("true", 1, "false", 0)
    assert run.evaluate(pd.DataFrame(REPORTS[1:])).metrics["Staff"].mrr == 1


def test_a_lesson_adds_entities_and_retracts_a_triple(run, write):
    write("more.tsv", tsv([("newcomer", "works_with", p) for p in TEAMS["team1"]]))
    lesson = 'graph Staff from "more.tsv"\nfact not member(p01, team0)'
    run.teach(lesson, out="taught", **SMALL)
    Path("more.tsv").unlink()
    taught = contreason.open_run("taught")
    assert taught.changes_since(run).retracted == ["member_listed: member(p01, team0)"]
    assert taught.ask("member(p01, team0)").status == "false"
    assert taught.rank("member(newcomer, X)", top=1).candidates[0].individuals == {"X": "team1"}


@pytest.mark.parametrize("semantics", ["fuzzy", "exact"])
def test_other_predicates_and_rules_that_are_no_horn_clauses_train_beside_it(semantics):
    rules = """
        predicate senior(Staff)
        rule leads(X, Y) -> senior(X)
        rule leads(X, Y) -> not senior(Y)
        fact 0.6::member(p10, team3)
    """
    settings = SMALL | {"steps": 200, "learning_rate": 0.03, "semantics": semantics}
    run = contreason.train(knowledge(TRAIN + LEADS, rules), **settings)
    assert [run.ask(f"senior({name})").status for name in ("p20", "team2")] == ["true", "false"]
    assert run.ask("member(p10, team3)").truth == pytest.approx(0.6, abs=0.2)
    assert run.evaluate(pd.DataFrame(TEST)).metrics["Staff"].mrr > 0.6


def test_a_graph_larger_than_a_batch_learns_from_sampled_candidates():
    run = contreason.train(knowledge(TRAIN), **SMALL | {"batch": 12, "steps": 300})
    assert run.evaluate(pd.DataFrame(TEST)).metrics["Staff"].mrr > 0.6


def test_a_stopped_run_resumes_to_the_same_weights():
    def stop(progress):
        if progress.step == 8:
            raise KeyboardInterrupt

    kb, settings = knowledge(TRAIN), SMALL | {"steps": 12, "checkpoint_seconds": 0, "batch": 32}
    with pytest.raises(KeyboardInterrupt):
        contreason.train(kb, out="run", on_step=stop, **settings)
    resumed = contreason.train(kb, out="run", resume=True, **settings)
    assert resumed.rank("member(X, Y)") == contreason.train(kb, **settings).rank("member(X, Y)")


@pytest.mark.parametrize(
    "change", [{"graph_dimensions": 8}, {"graph_dropout": 0}, {"graph_penalty": 1}]
)
def test_each_setting_changes_the_loss_of_a_model(change):
    def loss(**settings):
        torch.manual_seed(0)
        return contreason.Model(knowledge(TRAIN), **settings).loss()

    assert loss().requires_grad
    assert loss() == loss() != loss(**change)
    assert loss() > 2 * math.log(24)


def test_predict_scores_triples_by_their_relations_and_pairs_by_all(run, folder, cli, write):
    asked = [TEST[0], ("p01", "member", "team0"), ("p00", "member", "team3"), TEST[1]]
    outcome = cli("predict", folder, write("asked.tsv", tsv(asked)))
    rows = list(csv.DictReader(io.StringIO(outcome.out)))
    assert [(row["head"], row["relation"], row["tail"]) for row in rows] == asked
    truths = [run.ask(f"{r}({h}, {t})").truth for h, r, t in asked]
    assert [float(row["truth"]) for row in rows] == pytest.approx(truths, abs=1e-4)
    assert [row["status"] for row in rows] == ["unknown", "true", "unknown", "unknown"]
    [pair] = run.predict(pd.DataFrame({"note": ["new"], "who": ["p00"], "where": ["team3"]}))
    assert pair.arguments == ["p00", "team3"]
    assert pair.predicates.keys() == {"works_with", "member", "leads", "reports_to"}
    assert pair.predicates["member"].probability == pytest.approx(truths[2], abs=1e-6)
    with pytest.raises(InputError, match=r"typo.tsv:2:12: .* no individual 'team9'"):
        run.predict(write("typo.tsv", tsv([asked[1], ("p00", "member", "team9")])))


def test_a_real_graph_is_learned_from_one_line(data):
    folder = data / "graphs" / "umls"
    run = contreason.train(contreason.parse(f'graph E from "{folder / "train.tsv"}"'), steps=400)
    assert run.evaluate(folder / "dev.tsv", known=folder / "test.tsv").metrics["E"].mrr > 0.93
