"""A model on batches: what they mean, training from a loader, and what is refused."""

import gc
import weakref
from math import inf, nan

import pandas as pd
import pytest
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, IterableDataset

import contreason
from contreason import InputError

SEMANTICS = pytest.mark.parametrize("semantics", ["fuzzy", "exact"])


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def model_of(knowledge, tables=None, **options):
    return contreason.Model(contreason.parse(knowledge, tables=tables), **options)


def fit(model, batches):
    optimiser = torch.optim.Adam(model.parameters(), 0.1)
    for batch in batches:
        optimiser.zero_grad()
        model.loss(batch=batch).backward()
        optimiser.step()


class Stream(IterableDataset):
    def __iter__(self):
        for _ in range(40 * 32):
            point = torch.randn(2)
            yield {"Point": point, "right": point[0] > 0}


@SEMANTICS
def test_labels_and_rules_train_from_a_loader_which_is_not_kept(semantics):
    knowledge = "domain Point\npredicate right(Point), left(Point)\nright(X) xor left(X)"
    model, seen = model_of(knowledge, domains={"Point": 2}, semantics=semantics), []

    def watched():
        for batch in DataLoader(Stream(), 32):
            seen.append(weakref.ref(batch["Point"]))
            yield batch

    fit(model, watched())
    gc.collect()
    assert len(seen) == 40
    assert not any(rows() is not None for rows in seen)
    points = torch.randn(200, 2)
    left = model.truth("left(X)", batch={"Point": points}, over="X")
    assert ((left > 0.5) == (points[:, 0] < 0)).float().mean() > 0.9
    torch.testing.assert_close(model("left", points).sigmoid(), left)


@SEMANTICS
def test_a_batch_means_what_the_same_stored_rows_mean(semantics):
    knowledge = """
        domain D
        predicate p(D), r(D, D)
        concept c(D) in 0..2
        function f(D)
        forall x: exists y where x != y: r(x, y) and c(x) < c(y)
        p(X) -> f(X) >= 1
        count(x: p(x)) <= 2
    """
    rows = torch.randn(5, 3)
    stored = model_of(knowledge, domains={"D": rows}, semantics=semantics)
    model = model_of(knowledge, domains={"D": 3}, semantics=semantics)
    model.loss(batch={"D": torch.randn(9, 3)})
    torch.testing.assert_close(model.loss(batch={"D": rows}), stored.loss())
    before = stored.loss()
    assert stored.loss(batch={"D": rows[:3]}) != before == stored.loss()


def test_all_of_a_large_batch_counts():
    model = model_of("domain D\npredicate p(D)\np(X)", domains={"D": 1}, batch=4)
    rows = torch.randn(50, 1, requires_grad=True)
    model.loss(batch={"D": rows}).backward()
    assert rows.grad.all()


@pytest.mark.parametrize("file", ["mnadd.fol", "addition-2.fol"])
def test_the_exact_loss_of_examples_is_that_of_a_circuit(file):
    kb = contreason.load(file)
    names, (label,) = kb.sorts["Image"].individuals, contreason.Circuit(kb).labels
    logits, sums = torch.randn(7, len(names), 10, requires_grad=True), torch.randint(19, (7,))
    model = contreason.Model(kb, predicates={"digit": nn.Identity()}, semantics="exact")
    ours = model.loss(batch={**dict(zip(names, logits.unbind(1), strict=True)), label: sums})
    wanted = contreason.Circuit(kb).loss(logits, sums)
    torch.testing.assert_close(ours, wanted)
    torch.testing.assert_close(*(torch.autograd.grad(v, logits) for v in (ours, wanted)))


@SEMANTICS
@pytest.mark.parametrize(
    "formula",
    [
        "exists x: p(x)",
        "p(a) or forall x where x != b: not p(x)",
        "count(x: p(x)) = 2",
        "exists x, y where before(x, y): p(x) and not p(y)",
        "exists x in Ends: p(x)",
    ],
)
def test_a_quantifier_over_inputs_keeps_to_one_example(formula, semantics):
    knowledge = """
        domain D
        input a, b, c in D
        predicate p(D)
        fixed predicate before(D, D)
        fact before(a, b) and before(b, c)
        domain Ends = D
    """
    options, rows = (
        {"predicates": {"p": nn.Identity()}, "semantics": semantics},
        torch.randn(4, 3, 1),
    )
    each = [model_of(knowledge, domains={"D": some}, **options).truth(formula) for some in rows]
    batch = dict(zip("abc", rows.unbind(1), strict=True))
    found = model_of(knowledge, **options).truth(formula, batch=batch, over="a")
    torch.testing.assert_close(found, torch.stack(each))


def test_a_default_yields_to_its_exception_in_each_batch():
    knowledge = """
        domain Bird
        domain Penguin = Bird
        predicate flies(Bird), penguin(Bird)
        forall x in Penguin: penguin(x)
        forall x where not x in Penguin: not penguin(x)
        default flies(X)
        default penguin(X) -> not flies(X)
    """
    model = model_of(knowledge, domains={"Bird": 2})
    fit(model, ({"Bird": rows, "Penguin": rows[:, 0] > 0.5} for rows in torch.randn(30, 24, 2)))
    flies = model("flies", torch.tensor([[2.0, 0], [-1, 0]])).sigmoid()
    assert flies[0] < 0.1 < 0.9 < flies[1]


PEOPLE = {
    "people.csv": pd.DataFrame({"id": [*"abcd"], "age": [10, 20, 30, 60], "pay": [1, 5, 3, 9]})
}
PEOPLE["people.csv"] = PEOPLE["people.csv"].assign(vote=[0, 1, 1, 0], town=[*"xyxy"])
VOTERS = """
    domain Person from "people.csv" features (age)
    predicate votes(Person) from vote
    rule minors: age(X) < 18 -> not votes(X)
    rule poor: pay(X) < 4 -> not votes(X)
"""


def test_the_rows_of_a_table_are_scaled_alike_and_bring_their_columns():
    model = model_of(VOTERS, PEOPLE, holdout=0)
    ages, pay, vote = torch.tensor([[10.0, 20, 30, 60], [1, 5, 3, 9], [0, 1, 1, 0]])
    batch = {"Person": ages[:, None], "pay": pay, "votes": vote}
    torch.testing.assert_close(model.satisfaction(batch=batch), model.satisfaction())
    assert model.satisfaction(batch=batch | {"votes": 1 - vote}) != model.satisfaction()
    minor = model.truth("not votes(X)", over="X")[0].item()
    found = model.truth("forall x where age(x) < 18: not votes(x)", batch=batch, over="x")
    torch.testing.assert_close(found, torch.tensor([minor, 1, 1, 1]))


def test_named_individuals_stay_beside_a_batch():
    knowledge = "domain D = {a, b, c}\npredicate p(D), r(D, D)\nfact p(b)\nr(X, b)"
    model, rows = model_of(knowledge, embedding=2), torch.randn(4, 2)
    stored = model._networks.rows("D", slice(None))
    found = model.truth("r(X, b)", batch={"D": rows}, over="X")
    torch.testing.assert_close(found, model("r", rows, stored[1].expand(4, 2)).sigmoid())
    model.loss(batch={"D": rows}).backward()
    assert stored.grad.any(1).tolist() == [False, True, False]


def test_a_closed_predicate_is_false_but_for_the_labels_of_the_batch():
    model = model_of("domain D\nclosed predicate p(D)", predicates={"p": nn.Identity()})
    rows = torch.zeros(3, 1, requires_grad=True)
    model.loss(batch={"D": rows, "p": (torch.ones(3), torch.tensor([1, 0, 0]))}).backward()
    assert rows.grad.flatten().sign().tolist() == [-1, 1, 1]


def test_a_batch_of_images_goes_through_the_encoder_of_its_domain(tmp_path):
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (8, 8), (200, 10, 30)).save(tmp_path / "photos" / "one.png")
    knowledge = f'domain Photo from "{(tmp_path / "photos").as_posix()}"\npredicate red(Photo)'
    model = model_of(knowledge, image_size=8, holdout=0).eval()
    pixels = torch.tensor([200, 10, 30], dtype=torch.uint8).view(1, 3, 1, 1).expand(1, 3, 8, 8)
    for rows in (pixels, pixels / 255):
        torch.testing.assert_close(
            model.truth("red(X)", batch={"Photo": rows}), model.truth("red(X)")
        )


def test_a_graph_trains_beside_a_batch(write):
    write("links.tsv", "a\tknows\tb\nb\tknows\tc\n")
    knowledge = 'graph Entity from "links.tsv"\ndomain D\npredicate p(D)\nrule all_p: p(X)'
    model, twin = (model_of(knowledge, domains={"D": 2}) for _ in range(2))
    torch.manual_seed(1)
    wanted = twin.loss("knows_listed") + twin.loss("all_p", batch={"D": ROWS})
    torch.manual_seed(1)
    torch.testing.assert_close(model.loss(batch={"D": ROWS}), wanted)
    with pytest.raises(InputError, match="'Entity' is a graph"):
        model.loss(batch={"Entity": torch.randn(3, 2)})


@SEMANTICS
def test_a_model_in_double_precision_is_saved_and_restored(semantics):
    knowledge = """
        domain D
        domain Image
        input a in Image
        label n in 0..1
        function f(D) in R^2
        predicate near(R^2)
        concept c(Image) in 0..1
        near(f(X)) and c(a) = n
    """
    options = {"domains": {"D": 3, "Image": 3}, "semantics": semantics}
    model, other = (model_of(knowledge, seed=seed, **options).double() for seed in (0, 1))
    rows = torch.randn(4, 3, dtype=torch.double)
    batch = {"D": rows, "f": rows[:, :2], "a": rows, "n": rows[:, 0] > 0}
    before = model.loss(batch=batch)
    fit(model, [batch] * 5)
    other.load_state_dict(model.state_dict())
    assert other.loss(batch=batch) == model.loss(batch=batch) < before
    assert other("near", other("f", rows)).shape == (4,)


KNOWLEDGE = """
    domain D
    domain Some = D
    domain Image
    input a, b in Image
    label total in 0..2
    fixed predicate edge(D, D)
    predicate p(D), r(D, D)
    concept kind(D) in {red, green}, digit(Image) in 0..1
    function f(D) in R^2
    rule some: forall x in Some: p(x)
    rule edges: edge(X, Y) -> r(X, Y)
    rule sums: digit(a) + digit(b) = total
"""
ROWS, ONES = torch.ones(3, 2), torch.ones(3)
WHOLE = {"D": ROWS, "Some": ONES, "edge": torch.eye(3), "a": ROWS, "b": ROWS, "total": ONES}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"D": torch.ones(3, 5)}, r"a row of 'D' has the shape \(2,\), not \(5,\)"),
        ({"D": torch.tensor([[1, 1], [1, nan], [1, 1]])}, "'D' has nan in the row at index 1"),
        ({"a": ROWS * inf}, "'a' has inf in the row at index 0"),
        ({"D": torch.ones(0, 2)}, "'D' has no rows"),
        ({"D": ROWS.numpy()}, "'D' must be a tensor, not a ndarray"),
        ({"Som": ONES}, "(?s)the batch has 'Som'.*Some"),
        ({"Some": torch.ones(4)}, r"'Some' must have the shape \(3,\), not \(4,\)"),
        ({"Some": torch.tensor([0, 1, 2])}, "'Some' is true or false, not 2"),
        ({"Some": ONES * nan}, "'Some' is true or false, not nan"),
        ({"edge": ONES}, r"'edge' must have the shape \(3, 3\)"),
        ({"p": ONES / 2}, "'p' has 0.5 in the row at index 0"),
        ({"kind": torch.tensor([0, 1, 2])}, "(?s)'kind' has 2 in the row at index 2.*red, green"),
        ({"f": ONES}, r"'f' must have the shape \(3, 2\), not \(3,\)"),
        ({"f": ROWS * nan}, r"(?s)'f' has nan.*\(labels, mask\)"),
        ({"r": torch.eye(3)}, "labels for symbols of one individual"),
        ({"digit": ONES}, "since 'Image' has inputs"),
        ({"Image": ROWS}, "the individuals of 'Image' are its inputs"),
        ({"b": torch.ones(4, 2)}, "'b' has 4 rows, but 'a' has 3"),
        ({"b": torch.ones(3, 1)}, r"'b' has the shape \(3, 1\), but 'a'"),
        ({"total": 3 * ONES}, "'total' has 3 in the row at index 0"),
        ({"Some": None}, "'some' reads the subdomain 'Some', which no batch gives"),
        ({"edge": None}, "'edges' reads the fixed predicate 'edge'"),
        ({"b": None}, "'sums' reads the input 'b'"),
        ({"total": None}, "'sums' reads the label 'total'"),
        ({"D": None}, "the batch has 'Some', but no rows of 'D'"),
        (dict.fromkeys(WHOLE), "'some' reads the domain 'D'"),
    ],
)
def test_a_faulty_batch_is_named(change, message):
    model = model_of(KNOWLEDGE, domains={"D": 2, "Image": 2})
    assert model.loss(batch=WHOLE).requires_grad
    with pytest.raises(InputError, match=message):
        model.loss(batch={k: v for k, v in (WHOLE | change).items() if v is not None})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.loss(WHOLE), "'rules' takes the names of rules"),
        (lambda m: m.loss(batch=ROWS), "'batch' takes a dictionary of tensors"),
        (lambda m: m.truth("p(X)", batch=WHOLE, over="Y"), "(?s)'over' has 'Y'.*it takes X"),
        (lambda m: m.truth("p(X)", batch=WHOLE, over=["X", "X"]), "one dimension twice"),
        (lambda m: m.truth("p(X) and total = 1", batch=WHOLE, over="X"), "'over' needs"),
        (lambda m: m("q", ROWS), "no learned symbol 'q'"),
        (lambda m: m("r", ROWS, ROWS[:2]), "'r' takes 2 tensors, equally long"),
    ],
)
def test_a_faulty_call_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call(model_of(KNOWLEDGE, domains={"D": 2, "Image": 2}))


def test_only_the_chosen_rules_need_their_data():
    model = model_of(KNOWLEDGE, domains={"D": 2, "Image": 2})
    assert model.loss("some", batch={"D": ROWS, "Some": ONES}) == model.loss("some", batch=WHOLE)


@pytest.mark.parametrize(
    ("knowledge", "message"),
    [
        (VOTERS, "'poor' reads the column 'pay'"),
        (VOTERS.replace("pay(X) < 4", 'town(X) = "x"'), "a batch has numbers only"),
        (VOTERS.replace("(age)", "(town)").split("rule")[0], "a tensor cannot hold 'town'"),
    ],
)
def test_what_a_tensor_lacks_of_a_table_is_named(knowledge, message):
    with pytest.raises(InputError, match=message):
        model_of(knowledge, PEOPLE).loss(batch={"Person": torch.ones(2, 1)})


def test_a_default_about_inputs_is_refused():
    knowledge = "domain D\ninput a in D\npredicate p(D)\ndefault p(a)"
    with pytest.raises(InputError, match="no default can bear on inputs"):
        model_of(knowledge, domains={"D": 2}).loss(batch={"a": ROWS})
    assert model_of(knowledge, domains={"D": 2}, defaults="plain").loss(batch={"a": ROWS}) > 0


class Applying(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (nn.Linear(5, 2), r"the module of 'c' fails on \(3, 2\) of torch.float32"),
        (nn.Linear(2, 3), r"must return logits of shape \(3, 2\), not \(3, 3\)"),
        (Applying(lambda rows: rows.T), r"must return logits of shape \(3, 2\), not \(2, 3\)"),
        (Applying(lambda rows: (rows, rows)), "must return a tensor, not a tuple"),
        (Applying(lambda rows: (-rows).sqrt()), "the network of 'c' gives NaN"),
        (Applying(lambda rows: rows * inf), "the loss is not finite"),
    ],
)
def test_a_faulty_module_is_named(module, message):
    model = model_of("domain D\nconcept c(D) in 0..1\nc(X) = 1", predicates={"c": module})
    with pytest.raises(InputError, match=message):
        model.loss(batch={"D": ROWS})


@pytest.mark.parametrize("batch", [None, {"D": ROWS}])
def test_training_stops_at_the_step_after_a_nan_gradient(batch):
    model = model_of("domain D\npredicate p(D)\np(X)", domains={"D": ROWS})
    next(model.parameters()).register_hook(lambda gradient: gradient * nan)
    with pytest.raises(InputError, match="an earlier step left weights that are not finite"):
        fit(model, [batch] * 2)
