import math
import pickle

import pytest

from tonttu.core import InputError, Limit, LimitError, ModelError, Place, TonttuError, did_you_mean


@pytest.mark.parametrize(
    ("place", "text"),
    [
        (None, "wrong"),
        (Place("a.csv"), "a.csv: wrong"),
        (Place("a.csv", 3), "a.csv:3: wrong"),
        (Place("a.csv", 3, 9), "a.csv:3:9: wrong"),
    ],
)
def test_an_error_begins_with_its_place(place, text):
    assert str(InputError("wrong", place)) == text


def test_an_error_is_one_line_with_no_terminal_escapes_and_keeps_other_letters():
    error = InputError("keittiö\n\x1b[2J\u2028", Place("a\rb"))
    assert str(error) == r"a\rb: keittiö\n\x1b[2J\u2028"


@pytest.mark.parametrize("kind", [InputError, ModelError, LimitError])
def test_an_error_comes_back_whole_from_a_worker_process(kind):
    error = pickle.loads(pickle.dumps(kind("wrong", Place("a.csv", 3))))
    assert (type(error), error.fault, error.place) == (kind, "wrong", Place("a.csv", 3))
    assert isinstance(error, TonttuError)
    assert isinstance(error, ValueError)


def test_a_suggestion_ignores_case_and_is_made_only_when_near():
    assert did_you_mean("KITCHN", ["Kitchen", "hall"]) == " Did you mean 'Kitchen'?"
    assert did_you_mean("garage", ["kitchen", "hall"]) == did_you_mean("garage", []) == ""


def test_a_limit_accepts_its_own_value_and_names_the_way_out_past_it():
    limit = Limit("rows", 1000, "split the file")
    limit.check(1000)
    with pytest.raises(LimitError) as caught:
        limit.check(1001, Place("a.csv"))
    assert str(caught.value) == "a.csv: 1,001 rows is past the limit of 1,000; split the file"


@pytest.mark.parametrize("amount", [math.inf, math.nan])
def test_a_limit_refuses_an_amount_that_is_not_finite(amount):
    with pytest.raises(LimitError):
        Limit("rows", 1000).check(amount)


def test_a_limit_refuses_a_number_too_large_for_a_float():
    with pytest.raises(LimitError, match="over 1e18 states"):
        Limit("states", 10).check(10**5000)
