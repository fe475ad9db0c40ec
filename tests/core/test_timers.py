import math
import random
import tracemalloc

import pytest

from tonttu.core import InputError, TimerQueue


def drained(timers, now=math.inf):
    return list(iter(lambda: timers.pop_due(now), None))


@pytest.mark.parametrize("seed", range(5))
def test_the_queue_agrees_with_a_list_that_is_searched_each_time(seed):
    rng, timers, plain = random.Random(seed), TimerQueue(), []
    for _ in range(3000):
        key, time, dice = rng.randrange(12), rng.randrange(40), rng.random()
        if dice < 0.85:
            plain = [entry for entry in plain if entry[1] != key]
        if dice < 0.7:
            timers.set(key, time)
            plain.append((time, key))
        elif dice < 0.85:
            timers.cancel(key)
        else:
            first = min((e for e in plain if e[0] <= time), key=lambda e: e[0], default=None)
            assert timers.pop_due(time) == first
            plain = [entry for entry in plain if entry != first]
        assert len(timers) == len(plain)
        assert (key in timers) == any(entry[1] == key for entry in plain)
        assert timers.next_due() == min((due for due, _ in plain), default=math.inf)


def test_setting_the_pending_timers_again_restores_the_order_of_ties():
    timers, restored = TimerQueue(), TimerQueue()
    for key in ["b", 3, ("a",), None, "b"]:
        timers.set(key, 5)
    for key, due in timers.pending():
        restored.set(key, due)
    assert drained(restored) == drained(timers) == [(5, 3), (5, ("a",)), (5, None), (5, "b")]


def test_moving_one_timer_for_ever_takes_no_more_memory():
    timers = TimerQueue()
    tracemalloc.start()
    for due in range(20_000):
        timers.set("light", due)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 50_000
    assert drained(timers) == [(19_999, "light")]


def test_a_time_that_is_not_a_number_neither_sets_nor_fires_a_timer():
    timers = TimerQueue()
    timers.set("tea", 1)
    with pytest.raises(InputError, match="'tea'"):
        timers.set("tea", math.nan)
    assert timers.pop_due(math.nan) is None
    assert drained(timers) == [(1, "tea")]
