from itertools import groupby

import numpy as np
import pytest

from tonttu.core import InputError
from tonttu.home.score import intersect, score_light, spans_on, subtract, union

SECONDS = 6000


def random_spans(rng):
    begins = rng.integers(0, 4000, rng.integers(0, 14))
    return np.column_stack([begins, begins + rng.choice([0, 3, 14, 15, 90, 1300], len(begins))])


def each_second(spans):
    mask = np.zeros(SECONDS, bool)
    for begin, end in spans.astype(int):
        mask[begin:end] = True
    return mask


@pytest.mark.parametrize("seed", range(40))
def test_spans_and_scores_agree_with_counting_each_second(seed):
    rng = np.random.default_rng(seed)
    lit, needed, empty = (random_spans(rng) for _ in range(3))
    is_lit, is_needed, is_empty = map(each_second, (lit, needed, empty))
    assert (each_second(intersect(lit, needed)) == is_lit & is_needed).all()
    assert (each_second(subtract(lit, needed)) == is_lit & ~is_needed).all()
    assert (np.diff(union(lit).ravel()) > 0).all()

    dark = now = 0
    for unlit, run in groupby(is_needed & ~is_lit):
        length = len(list(run))
        if unlit and (length >= 15 or (is_needed[now - 1] and is_needed[now + length])):
            dark += 1 + length // 600
        now += length
    assert score_light(lit, needed) == ((is_lit & ~is_needed).sum() / 3600, dark)
    assert score_light(lit, needed, empty=empty) == ((is_lit & is_empty).sum() / 3600, dark)


@pytest.mark.parametrize(
    ("lit", "dark_events"),
    [
        ([(14, 1786)], 0),
        ([(15, 1785)], 2),
        ([(0, 900), (901, 1800)], 1),
        ([(0, 900), (900, 1800)], 0),
        ([], 4),
    ],
)
def test_a_short_dark_spell_is_forgiven_only_at_the_ends_of_a_stay(lit, dark_events):
    assert score_light(lit, [(0, 900), (900, 1800)]) == (0, dark_events)


def test_changes_after_the_end_count_for_nothing():
    assert spans_on([(1, True), (12, False), (13, True)], end=10).tolist() == [[1, 10]]
    assert spans_on([], end=10).shape == (0, 2)


@pytest.mark.parametrize("span", [(5, 4), (np.nan, 4)])
def test_a_span_that_runs_backwards_is_refused(span):
    with pytest.raises(InputError, match="begin"):
        score_light([span], [])
