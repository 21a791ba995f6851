"""A lock for an object store, which has none: a file that its holder keeps renewing."""

import _thread
import contextlib
import logging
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

    def is_ours() -> bool:
        return file.read_text().startswith(holder)

    def keep() -> None:
        while not released.wait(LAPSES_AFTER / _RENEWALS):
            with contextlib.suppress(Exception):  # the next renewal is still in time
                if not is_ours():
                    logging.getLogger("muzero_jax").error(f"Another process has taken {file}.")
                    return _thread.interrupt_main()
                renew()

    if file.exists() and time.time() - float(file.read_text().split()[1]) < LAPSES_AFTER:
        raise Held
    renew()
    time.sleep(_SETTLING)
    if not is_ours():
        raise Held
    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        released.set()
        keeper.join()
        if is_ours():
            file.unlink()
