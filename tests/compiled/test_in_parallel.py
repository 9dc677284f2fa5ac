import threading
import time

import pytest

from thalweg._compiled.threads import in_parallel


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_each_item_is_done_once_and_results_keep_their_order(threads):
    done = []

    def square(number):
        time.sleep(number % 3 / 1000)
        done.append(number)
        return number**2

    assert in_parallel(square, range(40), threads) == [number**2 for number in range(40)]
    assert sorted(done) == list(range(40))


def test_as_many_items_as_threads_run_at_once():
    everyone = threading.Barrier(3, timeout=30)
    assert sorted(in_parallel(lambda _: everyone.wait(), range(3), 3)) == [0, 1, 2]


def test_the_earliest_items_error_is_raised_even_if_it_fails_last():
    begun, failed = threading.Event(), threading.Event()

    def work(number):
        if number == 0:
            return begun.wait(30)
        if number == 1:
            begun.set()
            failed.wait(30)
        failed.set()
        raise ValueError(f"item {number}")

    with pytest.raises(ValueError, match="item 1"):
        in_parallel(work, range(3), 2)
