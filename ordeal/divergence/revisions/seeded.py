"""Running the project's tests as seeds, in a thread, and turning what they show into results."""

import queue
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence

from ..evidence.pinned import PinnedTest
from ..evidence.secrets import Secrets, secrets_of
from ..evidence.tested import record_of_test
from ..observe.reasons import Reason
from ..seeds import Brief, Calls, Doubt, Exercised, Found
from .changes import Change
from .checkouts import Checkouts
from .git import clean_environment
from .imports import Entrance
from .job import Compared, Job
from .outline import WHOLE

_PARTING_SECONDS = 10


class Seeded:
    """It starts at once."""

    def __init__(
        self, job: Job, checkouts: Checkouts, tests: Sequence[str] | None, changes: Sequence[Change]
    ) -> None:
        self._job, self._folders = job, checkouts.folders
        self._news: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._stop = threading.Event()
        search_path = job.interpreter.search_path
        places = {p for change in changes for p in (change.place, *change.needs, *change.one_of)}
        names = (name for change in changes for name in change.values or [change.name])
        brief = Brief(
            checkouts.folders,
            tempfile.mkdtemp(dir=checkouts.scratch),
            job.roots,
            job.interpreter.program,
            search_path,
            clean_environment(),
            job.options,
            None if tests is None else tuple(tests),
            {place: job.spans[place] for place in sorted(places) if place in job.spans},
            tuple(dict.fromkeys(name.replace(":", ".") for name in names)),
            time.monotonic() + job.deadline - time.time(),
            job.repository,
            Entrance(job.repository, job.roots, search_path, job.modules),
        )
        self._thread = threading.Thread(target=self._run, args=(brief,), daemon=True)
        self._thread.start()

    def _run(self, brief: Brief) -> None:
        from ..seeds import run_seeds

        try:
            for news in run_seeds(brief, self._stop):
                self._news.put(news)
        except Exception as error:
            self._news.put(error)

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive() or not self._news.empty()

    def news(self, wait: float) -> Iterator[Compared | Calls | str | Exception]:
        """Yield results, recorded calls, notes, and the error that ended the run, if one did."""
        self._thread.join(wait)
        while not self._news.empty():
            news = self._news.get()
            if isinstance(news, Exercised):
                arms = sorted([*news.arms, *((*place, WHOLE) for place in news.places)])
                yield Compared(news.test, exercised=news.places, arms=tuple((a, 1) for a in arms))
            elif isinstance(news, Doubt):
                reason = Reason("test_differs", f"{news.test}: {news.reason.rstrip('.')}")
                yield Compared(news.test, unseen=tuple((place, reason) for place in news.places))
            elif isinstance(news, Found):
                yield self._witness(news)
            else:
                assert isinstance(news, Calls | str | Exception)
                yield news

    def _witness(self, found: Found) -> Compared:
        job, secrets = self._job, Secrets(secrets_of())
        record = record_of_test(found, job.revisions, self._folders, job.options, secrets)
        recipe, old, new = secrets.hide_json([found.recipe, *found.expected])
        roots = tuple(root or "." for root in job.roots)
        pinned = PinnedTest(found.test, recipe, (old, new), roots)
        assert record.card is not None
        if (record.name, record.card.artifact_id) in job.accepted:
            return Compared(record.name, record, pinned, accepted=found.places)
        return Compared(record.name, record, pinned, witnessed=found.places)

    def close(self) -> None:
        self._stop.set()
        self._thread.join(_PARTING_SECONDS)
