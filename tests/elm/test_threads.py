import pytest

from mr_elm.elm import threads as pool


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_every_item_is_seen_once(threads):
    streams = [range(0, 5000), range(0), range(5000, 5003), range(5003, 9000)]
    assert sorted(sum(pool.share(streams, list, threads), [])) == list(range(9000))  # noqa: RUF017
    assert list(pool.in_order(str, range(100), threads)) == list(map(str, range(100)))


def test_a_failure_stops_the_other_threads():
    def endless():
        yield from range(10)
        while True:
            yield 10

    def work(items):
        for item in items:
            1 / (item - 9)

    with pytest.raises(ZeroDivisionError):
        pool.share([endless()], work, 3)
