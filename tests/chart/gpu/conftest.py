"""Without a GPU, the kernels run in Triton's interpreter, on the CPU."""

import numpy as np
import pytest
import torch


@pytest.fixture
def interpreter():
    return pytest.importorskip("triton.runtime.interpreter")


@pytest.fixture
def device(interpreter, monkeypatch):
    if torch.cuda.is_available():
        return "cuda"
    # Most of the interpreter's time would go to checks for overflow, which it then ignores,
    # and to patching Triton's modules again at every call from one kernel to another.
    builder, patch, seen = interpreter.interpreter_builder, interpreter._patch_lang, set()
    options = type(builder.options)(sanitize_overflow=False)
    monkeypatch.setattr(builder, "options", options)
    run = interpreter.GridExecutor.__call__

    def launch(*arguments, **named):
        seen.clear()
        with np.errstate(over="ignore"):  # hashes wrap around
            return run(*arguments, **named)

    def patch_once(function):
        if function.__module__ in seen:
            return None
        seen.add(function.__module__)
        scope = patch(function)
        # Triton 3.6 calls `int` on an array of one number, which NumPy 2.4 refuses.
        scope.set_attr(interpreter.tl.tensor, "__index__", lambda self: self.handle.data.item())
        return scope

    monkeypatch.setattr(interpreter.GridExecutor, "__call__", launch)
    monkeypatch.setattr(interpreter, "_patch_lang", patch_once)
    return "cpu"


class Accesses:
    """Finds what a card could get wrong, and the interpreter's single thread never would.

    Any thread may make any access, so between two barriers nothing that is written may be read,
    or written again. The exception is a store that updates what the last load read, since each
    thread then waits for its own value. Programs have no barrier, and share nothing that changes.
    """

    def __init__(self, arguments):
        tensors = list(_tensors(arguments))
        assert all(tensor.is_contiguous() for tensor in tensors)
        self.starts = np.array([tensor.data_ptr() for tensor in tensors], np.uint64)
        self.ends = self.starts + np.array([tensor.nbytes for tensor in tensors], np.uint64)
        self.others, self.own, self.unordered = ([set(), set()] for _ in range(3))
        self.last_load = None

    def note(self, pointers, mask, is_store):
        addresses = pointers.data[np.broadcast_to(mask.data, pointers.data.shape)]
        within = (self.starts <= addresses[:, None]) & (addresses[:, None] < self.ends)
        assert within.any(1).all(), "out of bounds"
        touched = set(addresses.tolist())
        for (read, written), cause in ((self.others, "programs"), (self.unordered, "threads")):
            assert touched.isdisjoint(written), f"a race between {cause}"
            if is_store and not (cause == "threads" and np.array_equal(addresses, self.last_load)):
                assert touched.isdisjoint(read), f"a race between {cause}"
        assert not is_store or len(touched) == len(addresses), "a race within a store"
        self.own[is_store] |= touched
        self.unordered[is_store] |= touched
        self.last_load = None if is_store else addresses

    def barrier(self):
        self.unordered = [set(), set()]

    def next_program(self):
        self.others = [a | b for a, b in zip(self.others, self.own, strict=True)]
        self.own, self.unordered = [set(), set()], [set(), set()]


def _tensors(value):
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, tuple):
        for each in value:
            yield from _tensors(each)


@pytest.fixture
def watched(interpreter, device, monkeypatch):
    """Fail on a race, an access out of bounds, or a result that uses unwritten memory."""
    builder, launches = interpreter.interpreter_builder, []

    def before(owner, name, action):
        original = getattr(owner, name)

        def both(*arguments, **named):
            action(*arguments)
            return original(*arguments, **named)

        monkeypatch.setattr(owner, name, both)

    before(interpreter.GridExecutor, "__call__", lambda _, *a: launches.append(Accesses(a)))
    before(builder, "set_grid_idx", lambda *_: launches[-1].next_program())
    before(builder, "create_barrier", lambda *_: launches[-1].barrier())
    before(builder, "create_masked_load", lambda p, mask, *_: launches[-1].note(p, mask, False))
    before(builder, "create_masked_store", lambda p, _, mask, *__: launches[-1].note(p, mask, True))
    mode = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("warn")  # which fills new tensors with NaN
    yield
    torch.set_deterministic_debug_mode(mode)
