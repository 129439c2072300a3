"""Marks a program's phases for loopscope. It needs only the standard library, and does nothing without loopscope.

    with loopscope.region("solve"):
        ...

`region` also decorates a plain function. A generator or a coroutine needs `with` inside it.
MIT or Apache-2.0, as loopscope is.
"""

import contextlib
import functools
import os
import time
from collections.abc import Iterator


def begin(name: str) -> None:
    _mark("begin", name)


def end(name: str) -> None:
    _mark("end", name)


@contextlib.contextmanager
def region(name: str) -> Iterator[None]:
    begin(name)
    try:
        yield
    finally:
        end(name)


def _takes_marks(path: str) -> bool:
    with contextlib.suppress(OSError):
        return os.readlink(path).startswith("/memfd:loopscope-marks ")
    return False


@functools.cache
def _find() -> str:
    """loopscope is an ancestor of the program, and takes marks in its descriptor 253. Empty without one."""
    pid = os.getpid()
    with contextlib.suppress(OSError):
        while not _takes_marks(f"/proc/{pid}/fd/253"):
            with open(f"/proc/{pid}/stat", "rb") as stat:
                pid = int(stat.read().rpartition(b")")[2].split()[1])
        return f"/proc/{pid}/fd/253"
    return ""


def _mark(word: str, name: str) -> None:
    if not _find():
        return
    first_line = str(name).encode(errors="replace").partition(b"\n")[0]
    line = b"%s %d %d %s\n" % (word.encode(), os.getpid(), time.monotonic_ns(), first_line[:200])
    # It is opened for each mark, so the program has no descriptor more than without loopscope.
    with contextlib.suppress(OSError), open(_find(), "ab", buffering=0) as marks:
        if _takes_marks(f"/proc/self/fd/{marks.fileno()}"):
            marks.write(line)
