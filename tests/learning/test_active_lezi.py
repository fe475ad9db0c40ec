import json
import pickle

import numpy as np
import pytest

from tonttu.core import InputError
from tonttu.learning import ActiveLeZi


def learned(events, **options):
    lezi = ActiveLeZi(**options)
    lezi.extend(events)
    return lezi


def test_the_window_is_as_long_as_the_longest_phrase_of_the_papers_example():
    # LZ78 splits it as a, aa, b, ab, bb, bba, abc, c, d, dc, ba, aaa.
    lezi = learned("aaababbbbbaabccddcbaaaa")
    assert lezi.order == 2
    counts = {run: lezi.count(run) for run in ("a", "b", "c", "d", "aa", "aaa", "aab", "aaaa")}
    assert counts == {"a": 10, "b": 8, "c": 3, "d": 2, "aa": 5, "aaa": 2, "aab": 1, "aaaa": 0}


def test_orders_are_blended_by_the_formula():
    lezi = learned("aaababbbbbaabccddcbaaaa", caution=1)
    first = (5 + 10 / 23) / (8 + 1)  # After "a" came a 5 times and b 3 times.
    assert lezi.chances()["a"] == pytest.approx((2 + 2 * first) / (3 + 2))
    assert lezi.chances() == lezi.chances("aa") == lezi.chances("unknown aa")
    assert sum(lezi.chances().values()) == pytest.approx(1)


def test_it_nears_the_true_chances_of_a_second_order_source():
    rng, events = np.random.default_rng(0), [0, 0]
    for _ in range(20_000):
        events.append(events[-1] ^ events[-2] ^ int(rng.random() < 0.1))
    lezi = learned(events)
    assert lezi.chances([0, 1])[1] == pytest.approx(0.9, abs=0.02)
    assert lezi.chances([1, 1])[1] == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize("kinds", [3, 50, 10**6])
def test_memory_is_bounded_and_a_new_routine_takes_over(kinds):
    lezi = ActiveLeZi(max_nodes=200)
    for event in np.random.default_rng(1).integers(kinds, size=3000).tolist():
        lezi.update(event)
        assert lezi.nodes <= 200
        assert sum(lezi.chances().values()) == pytest.approx(1)
    lezi.extend("xyxz" * 30 + "xyx")
    assert lezi.predict() == "z"
    assert lezi.nodes == len(lezi.to_data()["nodes"])


def test_a_saved_predictor_goes_on_the_same(tmp_path):
    events = [("room", n) for n in np.random.default_rng(2).integers(4, size=900).tolist()]
    lezi = learned(events[:600], max_nodes=150)
    lezi.save(tmp_path / "lezi.json")
    for copy in ActiveLeZi.load(tmp_path / "lezi.json"), pickle.loads(pickle.dumps(lezi)):
        copy.extend(events[600:])
        assert copy.chances() == learned(events, max_nodes=150).chances()


def test_nothing_is_predicted_before_any_event_and_a_restart_forgets_only_the_context():
    assert ActiveLeZi().predict() is None
    lezi = learned("aab" * 20 + "aa")
    assert lezi.predict() == "b"
    lezi.restart()
    assert lezi.predict() == "a"


@pytest.mark.parametrize("event", [[1], None, float("nan")])
def test_a_bad_event_is_refused(event):
    with pytest.raises(InputError, match="event"):
        ActiveLeZi().update(event)


@pytest.mark.parametrize("nodes", [[[3, "a", 1, True]], [[0, "a", -1, True]], 7, [[0]]])
def test_a_damaged_file_is_refused_by_name(tmp_path, nodes):
    path = tmp_path / "lezi.json"
    learned("abab").save(path)
    path.write_text(json.dumps({**json.loads(path.read_text()), "nodes": nodes}))
    with pytest.raises(InputError, match=r"lezi\.json.*damaged"):
        ActiveLeZi.load(path)
