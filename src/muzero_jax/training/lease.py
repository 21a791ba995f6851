"""A lock for an object store, which has none: a file that its holder keeps renewing."""

import contextlib
import threading
import time
import uuid
from collections.abc import Iterator

from etils import epath

LAPSES_AFTER = 90.0
_RENEWALS = 4
_SETTLING = 2.0  # of two claims made within this time, the later wins and the earlier sees it


class Held(Exception):
    pass


@contextlib.contextmanager
def lease(file: epath.Path) -> Iterator[None]:
    holder, released = uuid.uuid4().hex, threading.Event()

    def renew() -> None:
        file.write_text(f"{holder} {time.time()}")

    def keep() -> None:
        while not released.wait(LAPSES_AFTER / _RENEWALS):
            with contextlib.suppress(OSError):  # the next renewal is still in time
                renew()

    if file.exists() and time.time() - float(file.read_text().split()[1]) < LAPSES_AFTER:
        raise Held
    renew()
    time.sleep(_SETTLING)
    if not file.read_text().startswith(holder):
        raise Held
    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        released.set()
        keeper.join()
        file.unlink(missing_ok=True)
