"""Events on standard error: a bar on a terminal, and a few plain lines in a log."""

from __future__ import annotations

import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from ordeal.core.events import Event
from ordeal.report.visible import visible, visible_line

from .streams import Stream

if TYPE_CHECKING:
    from rich.progress import Progress as Bar

LOG_EVERY_SECONDS = 5.0
_BAR_AFTER_SECONDS = 0.3  # Quick work neither flickers nor pays for loading the bar.


class Progress:
    """The `on_event` listener. It may be called from any thread, thousands of times a second."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._latest: Event | None = None
        self._began = (0.0, 0)  # When this count was first seen, and where it stood.
        self._logged: dict[str, float] = {}
        self._bar: Bar | None = None
        self._painter: threading.Thread | None = None

    def __call__(self, event: Event) -> None:
        with self._lock:
            if event.level != "progress":
                self._keep(event)
                return
            now, last = time.monotonic(), self._latest
            if last is None or last.phase != event.phase or _restarts(last, event):
                self._began = now, event.done or 0
            self._latest = event
            if self._stream.terminal:
                if self._painter is None:
                    self._painter = threading.Thread(target=self._paint, daemon=True)
                    self._painter.start()
            elif now >= self._logged.get(event.phase, now):
                self._logged[event.phase] = now + LOG_EVERY_SECONDS
                left = self._time_left(event)
                self._stream.say(visible_line(str(event)) + (f" ({left})" if left else ""))

    def close(self) -> None:
        """Take the bar off the screen."""
        self._closed.set()
        with self._lock, suppress(OSError):
            if self._bar is not None:
                bar, self._bar = self._bar, None
                bar.stop()

    def _keep(self, event: Event) -> None:
        line = ("warning: " if event.level == "warning" else "") + visible(event.message)
        if self._bar is None:
            self._stream.say(line)
        else:
            with suppress(OSError):
                self._bar.console.out(line, highlight=False)

    def _time_left(self, event: Event) -> str:
        since, first = self._began
        elapsed = time.monotonic() - since
        if event.done is None or not event.total or elapsed < 1:
            return ""
        if not first < event.done < event.total:
            return ""
        seconds = elapsed * (event.total - event.done) / (event.done - first)
        minutes, rest = divmod(max(round(seconds), 1), 60)
        return f"about {minutes}m {rest:02}s left" if minutes else f"about {rest}s left"

    def _paint(self) -> None:
        if self._closed.wait(_BAR_AFTER_SECONDS):
            return
        bar = _make_bar(self._stream)
        with suppress(OSError):
            while not self._closed.wait(0.1):
                with self._lock:
                    if self._latest is not None and not self._closed.is_set():
                        self._draw(bar, self._latest)

    def _draw(self, bar: Bar, event: Event) -> None:
        if self._bar is None:
            self._bar = bar
            bar.start()
            bar.console.show_cursor()  # Or a killed run would leave it hidden.
            bar.add_task("", count="", message="")
        counted = event.done is not None and bool(event.total)
        count = f"{event.done}/{event.total} {self._time_left(event)}".strip() if counted else ""
        task = bar.tasks[0]
        task.total = event.total if counted else None  # update() cannot take a total away.
        task.finished_time = None
        bar.update(
            task.id,
            completed=event.done or 0,
            description=visible_line(event.phase),
            count=count,
            message=visible_line(event.message),
            refresh=True,
        )


def _restarts(last: Event, event: Event) -> bool:
    return event.done is not None and (last.done is None or event.done < last.done)


def _make_bar(stream: Stream) -> Bar:
    from rich.console import Console
    from rich.progress import BarColumn, SpinnerColumn, TextColumn
    from rich.progress import Progress as Bar
    from rich.table import Column

    rest = Column(ratio=1, no_wrap=True, overflow="crop")
    return Bar(
        SpinnerColumn("dots" if stream.file.encoding.lower().startswith("utf") else "line"),
        TextColumn("{task.description}", style="bold", markup=False),
        BarColumn(bar_width=16),
        TextColumn("{task.fields[count]}", markup=False),
        TextColumn("{task.fields[message]}", style="dim", markup=False, table_column=rest),
        console=Console(
            file=stream.file, width=stream.width, color_system="auto" if stream.colour else None
        ),
        auto_refresh=False,
        transient=True,
        expand=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
