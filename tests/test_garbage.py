import gc
import weakref

from mlgate.garbage import collected_seldom


class Cycle:
    def __init__(self):
        self.itself = self


def test_long_work_still_has_its_cycles_collected():
    with collected_seldom():
        for objects in (1_000_000, 200_000):
            dropped = weakref.ref(Cycle())
            kept = [[] for _ in range(objects)]
            assert dropped() is None, len(kept)
            gc.collect(0)


def test_the_collector_is_left_as_it_was_found():
    before = gc.get_threshold(), gc.callbacks[:]
    with collected_seldom():
        dropped = weakref.ref(Cycle())

    gc.collect()
    assert (gc.get_threshold(), gc.callbacks) == before
    assert dropped() is None
