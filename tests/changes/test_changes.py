from datetime import date

import numpy as np
import polars as pl
import pytest
from pydantic import TypeAdapter, ValidationError

from mlgate.changes import AnyChange, TextChange, built_in_changes
from mlgate.errors import CheckError

CHANGE = TypeAdapter(AnyChange)


class Shout(TextChange):
    marks: int = 1

    def rewrite(self, text, random):
        return text + "!" * self.marks


def altered(values, dtype=None, /, **change):
    rows = pl.DataFrame({"x": pl.Series(values, dtype=dtype)})
    return CHANGE.validate_python({"column": "x", **change}).apply(rows, rows, np.random.default_rng(0))["x"]


def rewritten(text, **change):
    return altered([text], **change)[0]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (dict(kind="add", amount=2), [3, None, 12]),
        (dict(kind="add", amount=2, max=5), [3, None, 10]),
        (dict(kind="add", amount=-2, min=0), [1, None, 8]),
        (dict(kind="add", amount=120), [121, None, 10]),
        (dict(kind="scale", factor=1.26), [1, None, 13]),
        (dict(kind="set", value="7"), [7, 7, 7]),
        (dict(kind="blank"), [None, None, None]),
        (dict(kind="swap"), [10, None, 1]),
    ],
)
def test_small_whole_numbers_keep_their_type_and_never_wrap_around(change, expected):
    changed = altered([1, None, 10], pl.Int8, **change)

    assert (changed.to_list(), changed.dtype) == (expected, pl.Int8)


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        (["a", "b", "c"], pl.String),
        (["a", "b", "c"], pl.Categorical),
        (["a", "b"], pl.Enum(["a", "b", "never used"])),
        ([True, False], pl.Boolean),
        ([0.5, 2.5, 4.0], pl.Float32),
        ([date(2024, 1, 1), date(2024, 2, 1)], pl.Date),
    ],
)
def test_a_swap_gives_only_other_real_values_and_keeps_the_type(values, dtype):
    swapped = altered(values * 30, dtype, kind="swap")

    assert swapped.dtype == dtype
    assert set(zip(values * 30, swapped, strict=True)) == {(old, new) for old in values for new in values if old != new}


def test_a_swap_can_be_kept_to_some_values_or_told_what_each_becomes():
    titles = ["Mr", "Ms", "Mrs", "Dr"]

    assert altered(titles, kind="swap", values=["Mr", "Ms"]).to_list() == ["Ms", "Mr", "Mrs", "Dr"]
    assert altered(titles, kind="swap", to={"Mr": "Ms", "Ms": "Mr", "Mrs": "Mr"}).to_list() == ["Ms", "Mr", "Mr", "Dr"]


@pytest.mark.parametrize(
    ("values", "change", "cause"),
    [
        (["a", "b"], dict(kind="swap", values=["a", "z"]), "No row has 'z' in x"),
        (["a", "b"], dict(kind="add", amount=1), "x does not hold numbers"),
        ([1, 2], dict(kind="add", amount=0.5), "x holds whole numbers"),
        ([1, 2], dict(kind="set", value=0.5), "cannot hold 0.5"),
        ([1, 2], dict(kind="set", value="many"), "cannot hold 'many'"),
        ([1, 2], dict(kind="typos"), "x does not hold text"),
    ],
)
def test_a_change_that_does_not_suit_the_column_says_why(values, change, cause):
    with pytest.raises(CheckError, match=cause):
        altered(values, **change)


def test_noise_is_measured_in_the_columns_own_spread():
    values = np.random.default_rng(1).normal(100, 20, 5000)

    assert (altered(values, kind="noise", size=0.5).to_numpy() - values).std() == pytest.approx(10, rel=0.05)


def test_a_shuffle_keeps_the_values_and_moves_them():
    shuffled = altered(range(100), kind="shuffle").to_list()

    assert sorted(shuffled) == list(range(100)) != shuffled


@pytest.mark.parametrize(
    ("change", "text", "expected"),
    [
        (dict(kind="case"), "Café time", "CAFÉ TIME"),
        (dict(kind="punctuation"), "Well, it costs 3.50!", "Well it costs 3.50"),
        (dict(kind="punctuation"), "no marks ", "no marks."),
        (dict(kind="append", phrase="Thanks."), "Fine. ", "Fine. Thanks."),
        (dict(kind="contractions"), "Don\u2019t go, it is not far", "Do not go, it's not far"),
        (dict(kind="synonyms"), "A BIG Movie about bigotry", "A LARGE Film about bigotry"),
        (dict(kind="names", groups=[["Ann", "Bob"]]), "Ann's bob met Bob", "Bob's bob met Ann"),
        (dict(kind="places", groups=[["New York", "Lima"]]), "From New York", "From Lima"),
        (dict(kind="gendered_words"), "He gave his son to her.", "She gave her daughter to him."),
        (dict(kind="gendered_words"), "Her aunt told her that it's his", "His uncle told him that it's hers"),
        (dict(kind="negation"), "This is good and it is cheap", "This is not good and it is cheap"),
        (dict(kind="negation"), "I loved it", "I did not love it"),
        (dict(kind="negation"), "It isn't good", "It is good"),
        (dict(kind="negation"), "There is no signal", "There is no signal"),
    ],
)
def test_text_is_rewritten_as_a_person_would(change, text, expected):
    assert rewritten(text, **change) == expected


def test_a_typo_changes_the_inside_of_one_long_word():
    for typed in altered(["a be wonderful 12345"] * 50, kind="typos"):
        first, second, word, number = typed.split()

        assert (first, second, word[0], number) == ("a", "be", "w", "12345")
        assert word != "wonderful"
        assert set(word) <= set("wonderful")


def test_a_name_becomes_the_same_other_name_throughout_a_text():
    first, _, second = rewritten("Maria and Maria", kind="names").split()

    assert first == second != "Maria"


def test_missing_text_stays_missing():
    assert altered([None, "ok"], kind="append", phrase="!").to_list() == [None, "ok !"]


def test_a_list_of_changes_is_made_together_and_round_trips():
    given = [{"kind": "swap", "column": "sex"}, {"kind": f"{__name__}.Shout", "column": "title", "marks": 2}]
    rows = pl.DataFrame({"sex": ["f", "m"], "title": ["Ms", "Mr"]})

    change = CHANGE.validate_python(given)

    assert change.apply(rows, rows, np.random.default_rng(0)).rows() == [("m", "Ms!!"), ("f", "Mr!!")]
    assert CHANGE.dump_python(change, mode="json") == {"kind": "together", "changes": given}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"kind": "typo", "column": "x"}, "the nearest is 'typos'"),
        ({"kind": "add", "column": "x", "ammount": 1}, "the nearest is 'amount'"),
        ({"column": "x"}, "needs a `kind` key"),
        ({"kind": "os.path"}, "not a complete subclass"),
    ],
)
def test_a_mistaken_change_names_the_cause(given, cause):
    with pytest.raises(ValidationError, match=cause):
        CHANGE.validate_python(given)


@pytest.mark.parametrize("change", built_in_changes().values())
def test_every_change_describes_itself_and_its_options(change):
    assert change.__doc__
    assert all(field.description for name, field in change.model_fields.items() if name != "kind")
