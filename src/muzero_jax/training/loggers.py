"""Where lines of metrics go, besides the run's own file."""

import os
import time
from collections.abc import Callable
from typing import Any

Logger = Callable[[dict[str, Any]], None]


class TensorBoard:
    """Writes each figure against `env_steps`."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = os.fspath(folder)
        self._writer: Any = None

    def __call__(self, line: dict[str, Any]) -> None:
        # `SummaryWriter` queues its events for a thread, and a kill would lose them.
        from tensorboardX.event_file_writer import EventsWriter
        from tensorboardX.proto.event_pb2 import Event
        from tensorboardX.record_writer import directory_check

        event = Event(wall_time=time.time(), step=line["env_steps"])
        if self._writer is None:  # only now, so that only the process that logs makes a file
            directory_check(self._folder)
            self._writer = EventsWriter(os.path.join(self._folder, "events"))
            # TensorBoard then drops what a killed run had logged from this step on.
            self._writer.write_event(Event(step=event.step, session_log={"status": "START"}))
        for name, value in line.items():
            event.summary.value.add(tag=name, simple_value=value)
        self._writer.write_event(event)
        self._writer.flush()
