import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csc_array
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

from contreason import InputError
from contreason.diagnostics import InputWarning
from contreason.sklearn import Classifier

pytestmark = pytest.mark.filterwarnings("ignore::contreason.diagnostics.InputWarning")

X = pd.DataFrame({"a": np.arange(40.0), "b": np.arange(40) % 3})
Y = np.arange(40) // 20
FIRST = "rule first: a(X) < 1 -> y(X) = 1"
CLASH = [FIRST, "rule low: a(X) < 2 -> y(X) = 0", "rule other: a(X) > 30 -> y(X) = 1"]


class OnlyPredicts(ClassifierMixin, BaseEstimator):
    def fit(self, rows, y):
        self.inner_, self.classes_ = LogisticRegression().fit(rows, y), np.unique(y)
        return self

    def predict(self, rows):
        return self.inner_.predict(rows)


@pytest.fixture(params=["network", "estimator"])
def make(request):
    chosen = {"steps": 40} if request.param == "network" else {"estimator": LogisticRegression()}
    return lambda rules="", **more: Classifier(rules, random_state=0, **chosen, **more)


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
def test_it_passes_scikit_learns_checks(make):
    model = make()
    check_estimator(model if model.estimator else model.set_params(steps=10), on_skip=None)
    check_dataframe_column_names_consistency("Classifier", make())


def test_it_learns_at_its_default_settings_and_writes_no_file():
    assert Classifier(random_state=0).fit(X, Y).score(X, Y) > 0.9
    assert not list(Path().iterdir())


def test_a_strict_rule_beats_the_labels(make):
    with pytest.warns(InputWarning, match=r"contradicts the label of 1 row \(at 0\)"):
        model = make(FIRST).fit(X, Y)
    assert model.predict(X[:2]).tolist() == [1, 0]
    assert model.predict_proba(X[:1]).tolist() == [[0, 1]]
    forced, free = model.explain(X[:2])
    assert forced == "rule first forces it (a = 0.0)"
    assert free.startswith("the estimator decides" if model.estimator else "the network decides")


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        DecisionTreeClassifier(random_state=0),
        LinearSVC(),
        SVC(decision_function_shape="ovo"),
        OnlyPredicts(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_rules_change_only_the_rows_that_they_touch(estimator):
    y = np.arange(40) // 14
    model = Classifier("rule a(X) < 1 -> y(X) != 0", estimator=estimator).fit(X, y)
    assert model.predict(X)[0] != 0
    assert (model.predict(X)[1:] == model.estimator_.predict(X)[1:]).all()
    assert not hasattr(estimator, "classes_")


def test_probabilities_are_the_estimators_given_the_rules():
    model = Classifier("rule a(X) < 20 -> y(X) != 2", estimator=LogisticRegression()).fit(X, X.b)
    wanted = model.estimator_.predict_proba(X)
    wanted[:20, 2] = 0
    assert model.predict_proba(X) == pytest.approx(wanted / wanted.sum(1, keepdims=True))


def test_a_default_leads_few_labels_and_yields_to_many():
    def fitted(count):
        rows = pd.DataFrame({"a": np.arange(count) % 2})
        model = Classifier("default odd: a(X) = 1 -> y(X) = 0", estimator=DummyClassifier())
        return model.fit(rows, rows.a), rows

    few, rows = fitted(4)
    assert few.predict(rows)[1] == 0
    assert few.explain(rows)[1].startswith("default odd wins")
    many, rows = fitted(400)
    assert many.default_weights_["odd"] < 0 < few.default_weights_["odd"]
    assert many.predict(rows)[1] == 1
    assert many.explain(rows)[1].startswith("default odd is overruled")


def test_a_default_is_weighed_out_of_fold_and_moves_a_sure_tree():
    draws = np.random.default_rng(0)
    rows = pd.DataFrame({"noise": draws.random(400), "a": draws.integers(2, size=400)})
    tree = make_pipeline(make_column_transformer(("passthrough", [0])), DecisionTreeClassifier())
    rules = ["default a(X) = 1 -> y(X) = 1", "default a(X) = 0 -> y(X) = 0"]
    model = Classifier(rules, estimator=tree, random_state=0).fit(rows[:200], rows.a[:200])
    assert model.score(rows[200:], rows.a[200:]) == 1


def test_a_class_of_one_row_does_not_stop_the_folds(make):
    model = make("default rare: a(X) > 38 -> y(X) = 2").fit(X, [*Y[:-1], 2])
    assert model.default_weights_["rare"] > 1


@pytest.mark.parametrize(
    ("classes", "written"),
    [
        ([-1, 7], "7"),
        ([-1, 7], '"7"'),
        ([-2.0, -1.0], "-1"),
        ([False, True], "True"),
        ([False, True], "true"),
        ([False, True], "1"),
        (["0", "1"], "1"),
        (["0", "1"], '"1"'),
        (["ill", "not ill"], '"not ill"'),
        (['a "b", c', "NA"], '"NA"'),
        (["A", "a"], '"a"'),
        (["", "b"], "b"),
    ],
)
def test_labels_come_back_as_they_were_given(make, classes, written):
    y = pd.Series(np.array(classes)[Y], name="a", index=range(100, 140))
    found = make(f"rule a(X) < 1 -> y(X) = {written}").fit(X, y).predict(X.iloc[[0, 1, 39]])
    assert found.tolist() == [classes[1], classes[0], classes[1]]
    assert type(found.tolist()[0]) is type(classes[0])


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("chosen", [{"steps": 20}, {"estimator": DummyClassifier()}])
def test_text_gaps_and_dates(convert, chosen):
    frame = pd.DataFrame(
        {
            "Job title": ["clerk", "artist; poet", None, "clerk"] * 5,
            "age": pd.array([30, 40, 50, None] * 5, "Int64"),
            "day": pd.date_range("2024-01-01", periods=20),
        }
    )
    rules = """
        rule "Job title"(X) = "artist; poet" or missing(age(X)) -> y(X) = 1
        rule day(X) < "2024-01-02" -> y(X) = 1
    """
    model = Classifier(rules, **chosen).fit(convert(frame), [1, 1, 0, 1] + [0, 1, 0, 1] * 4)
    assert (model.predict_proba(convert(frame[:5]))[:, 1] == 1).tolist() == [1, 1, 0, 1, 0]
    assert model.predict(convert(frame[3:4])).tolist() == [1]


@pytest.mark.parametrize("dtype", ["boolean", "Int64", "category", object])
def test_labels_of_the_types_of_pandas(dtype):
    y = pd.Series(Y > 0 if dtype == "boolean" else Y, dtype=dtype)
    found = Classifier(FIRST, estimator=DummyClassifier()).fit(X, y).predict(X)
    assert found[0] == 1
    assert found.dtype.kind == ("b" if dtype == "boolean" else "i")


def test_a_class_called_x_needs_another_variable():
    y, model = np.array(["O", "X"])[Y], Classifier(estimator=DummyClassifier())
    with pytest.raises(InputError, match="such as X1"):
        model.set_params(rules='rule a(X) < 1 -> y(X) = "X"').fit(X, y)
    assert model.set_params(rules='rule a(X1) < 1 -> y(X1) = "X"').fit(X, y).predict(X)[0] == "X"


@pytest.mark.parametrize("chosen", [{"steps": 1}, {"estimator": DummyClassifier()}])
def test_many_classes(chosen):
    rows = pd.DataFrame({"a": np.arange(360)})
    model = Classifier("rule a(X) < 1 -> y(X) > 118", **chosen).fit(rows, rows.a // 3)
    assert model.predict_proba(rows[:1]).tolist() == [[0] * 119 + [1]]


@pytest.mark.parametrize("chosen", [{"steps": 5}, {"estimator": DummyClassifier()}])
def test_a_dtype_settles_a_columns_type(chosen):
    frame = pd.DataFrame(
        {
            "rooms": pd.Categorical(["1", "2", "3"] * 13 + ["4+"]),
            "grade": pd.Categorical(X.b, ordered=True),
            "wait": pd.to_timedelta(X.a, "h"),
        }
    )
    rules = 'rule rooms(X) = "4+" or (grade(X) > 1 and wait(X) < 0.25) -> y(X) = 1'
    model = pickle.loads(pickle.dumps(Classifier(rules, **chosen).fit(frame, Y)))
    assert np.flatnonzero(model.predict_proba(frame)[:, 1] == 1).tolist() == [2, 5, 39]


def test_a_column_that_a_where_reads_is_still_a_feature():
    rules = ["fixed predicate first(Row) where a < 1", "rule first(X) -> y(X) = 1"]
    model = Classifier(rules, steps=40, random_state=0).fit(X, Y)
    assert model.predict(X)[[0, 1, 39]].tolist() == [1, 0, 1]


def test_only_a_surprising_new_cell_gets_a_warning():
    frame = X.assign(ticket=[f"t{n % 30}" for n in range(40)], kind=["u", "v"] * 20)
    model = Classifier(steps=5).fit(frame, Y)
    with pytest.warns(InputWarning) as caught:
        model.predict(frame[:1].assign(a=1000, ticket="new", kind="w"))
    category, number = (str(found.message) for found in caught)
    assert category.startswith("warning: 1 row has a category of 'kind'")
    assert number.startswith("warning: 1 row has a value of 'a'")


def test_an_estimator_takes_sparse_rows():
    rules = ["rule x0(X) < 1 -> y(X) = 1", "default x1(X) = 2 -> y(X) = 1"]
    dense, sparse = (
        Classifier(rules, estimator=LogisticRegression(), random_state=0).fit(x, Y).predict_proba(x)
        for x in (X.to_numpy(), csc_array(X.to_numpy()))
    )
    assert sparse == pytest.approx(dense, abs=1e-3)


def test_an_estimator_keeps_only_the_columns_that_rules_read(write):
    write("more.fol", FIRST)
    model = Classifier('include "more.fol"', estimator=DummyClassifier())
    assert b"private" not in pickle.dumps(model.fit(X.assign(name="private"), Y))


def test_a_threshold_goes_outside():
    inside = FixedThresholdClassifier(DummyClassifier(), threshold=0.2)
    with pytest.warns(InputWarning, match="does not always predict its likeliest"):
        Classifier(estimator=inside).fit(X, X.a >= 30)
    ruled = Classifier("rule a(X) < 1 -> y(X) = 0", estimator=DummyClassifier())
    found = FixedThresholdClassifier(ruled, threshold=0.2).fit(X, Y).predict(X)
    assert found.tolist() == [0] + [1] * 39


def test_no_row_is_taken_for_a_header_or_an_empty_line():
    frame = pd.DataFrame({"a": ["a", "", "b", None] * 3})
    assert len(Classifier(steps=5).fit(frame, [0, 1] * 6).predict(frame)) == 12


def test_an_arrays_columns_are_numbered(make):
    assert make("rule x0(X) < 1 -> y(X) = 1").fit(X.to_numpy(), Y).predict([[0, 0]]) == [1]
    with pytest.raises(InputError, match=r"(?s)columns x0\(X\), x1\(X\).*set_output"):
        make(FIRST).fit(X.to_numpy(), Y)


def test_pipelines_searches_and_folds(make):
    pipeline = make_pipeline(SimpleImputer().set_output(transform="pandas"), make())
    grid = {"classifier__rules": ["rule y(X) = 0", "rule a(X) < 20 <-> y(X) = 0"]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, Y)
    assert search.cv_results_["mean_test_score"].tolist() == [0.5, 1]
    assert cross_val_score(search.best_estimator_, X, Y, cv=2, scoring="roc_auc").min() == 1


def test_a_pickle_needs_no_file(make, write):
    write("more.fol", f"{FIRST}\ndefault third: b(X) = 2 -> y(X) = 1")
    model = make('include "more.fol"').fit(X, Y)
    Path("more.fol").unlink()
    again = pickle.loads(pickle.dumps(model))
    assert (again.predict_proba(X) == model.predict_proba(X)).all()
    assert again.explain(X) == model.explain(X)
    assert again.predict(X)[0] == 1


def test_the_seed_settles_the_network():
    first, again, other = (
        Classifier(steps=5, random_state=seed).fit(X, Y).predict_proba(X) for seed in (1, 1, 2)
    )
    assert (first == again).all()
    assert (first != other).any()


def test_a_clash_is_an_error_that_names_the_rules(make):
    message = r"1 row \(at 0\), where these rules clash: first, low(?!,)"
    with pytest.warns(InputWarning, match=message):
        model = make(CLASH).fit(X, Y)
    for method in (model.predict, model.predict_proba):
        with pytest.raises(ValueError, match=message):
            method(X)
    assert model.explain(X)[0] == "no decision: rules first and low clash (a = 0.0)"
    with pytest.warns(InputWarning, match=message):
        assert model.set_params(on_clash="warn").predict(X)[0] == 0
    assert model.predict_proba(X).sum(1) == pytest.approx(1)


def test_columns_that_name_rows_are_left_out_aloud():
    with pytest.warns(InputWarning, match=r"leaves out these columns: Id \(.*name \("):
        model = Classifier("rule Id(X) = 0 -> y(X) = 1", steps=5).fit(X.assign(Id=X.a, name=Y), Y)
    assert model.predict(X.assign(Id=X.a, name=Y))[0] == 1
    with pytest.raises(InputError, match="no column to learn from: id"):
        Classifier().fit(pd.DataFrame({"id": Y}), Y)


def test_a_column_called_split_is_a_feature():
    frame = pd.DataFrame({"split": np.array(["train", "test"])[Y]})
    model = Classifier('rule split_(X) = "odd" -> y(X) = 1', steps=40).fit(frame, Y)
    assert model.score(frame, Y) == 1
    assert model.predict_proba(pd.DataFrame({"split": ["odd"]})).tolist() == [[0, 1]]


def test_a_column_called_y_is_a_feature_and_not_the_label(make):
    frame = X.assign(y=1 - Y)
    with pytest.warns(InputWarning, match="the column 'y' of X is a feature"):
        model = make(FIRST).fit(frame, Y)
    assert model.predict(frame)[[0, 1, 39]].tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("\nrule aa(X) < 1 -> y(X) = 1", r"(?s)rules:2:6: .*did you mean 'a'"),
        ("rule a(X) < (1", "rules:1:"),
        ("rule a(X) < 1 -> y(X) = 2", "no row's label is 2"),
        ("rule a(X) < 1 -> b(X) = 1", "says nothing about y"),
        ("rule a(X) = a(Y) -> y(X) = y(Y)", "it links rows"),
        (LogisticRegression(), "pass it as estimator="),
        ("rule a(X) < 1 -> survived(X)", r"(?s)columns a\(X\), b\(X\), and the label y.*0, 1"),
        ("rules.fol", 'write: include "rules.fol"'),
        (Path("rules.fol"), "takes a string or a list of strings"),
    ],
)
def test_bad_rules(make, rules, message):
    model = make().fit(X, Y).set_params(rules=rules)
    with pytest.raises(InputError, match=message):
        model.fit(X, Y)
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize(
    ("chosen", "rows", "y", "message"),
    [
        ({"on_clash": "skip"}, X, Y, "'on_clash' takes"),
        ({"estimator": LinearRegression()}, X, Y, "takes a scikit-learn classifier"),
        ({"estimator": SVC}, X, Y, "takes a scikit-learn classifier"),
        ({"estimator": SVC(), "rules": "predicate p(Row)"}, X, Y, "nothing would learn 'p'"),
        ({"steps": -1}, X, Y, "steps"),
        ({}, X.assign(b=np.inf), Y, "infinity, in b"),
        ({}, X.assign(b=["4+", *X.b[1:]]), Y, r"(?s)^error: '4\+' in column 'b'.*astype"),
        ({}, X.assign(A=1), Y, "2 columns are named 'a'"),
        ({}, X[:0], Y[:0], "at least one row"),
        ({}, X, Y * 0, "only one class"),
        ({}, X, [None, *Y[1:]], "NaN or None, in 1 row"),
        ({}, X, pd.Series(["a", 1] * 20), "mixes text"),
        ({}, X, ["a", "a "] * 20, "differ only in their spacing"),
    ],
)
def test_bad_input(chosen, rows, y, message):
    with pytest.raises(InputError, match=message):
        Classifier(**chosen).fit(rows, y)


def test_importing_contreason_does_not_load_it():
    code = "import sys, contreason; assert not {'sklearn', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parent.parent)
