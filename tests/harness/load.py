"""Many callers scoring at once, each retrying as a careful client would."""

import itertools
import threading
import time
from collections import Counter

import httpx

from app.demo import loan_book
from tests.harness.client import Api
from tests.harness.server import ADMIN_KEY, wait_until

# A run that a test fails to stop still ends by itself.
_MAX_SECONDS = 900


class Load:
    """`answers` has each application's answer; `statuses` counts every reply, None if it was cut off.

    Each caller rests for `pause` seconds between applications.
    """

    def __init__(self, url, model, callers=32, keyed=True, pause=0):
        self.prefix = "keyed-" if keyed else "plain-"
        self.answers = {}
        self.statuses = Counter()
        self.retry_after = set()
        self._applicants = loan_book.applicants(500)
        self._pause = pause
        self._numbers = itertools.count()
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._deadline = time.monotonic() + _MAX_SECONDS
        self._threads = [
            threading.Thread(target=self._call, args=(url, model, keyed), daemon=True) for _ in range(callers)
        ]

    def wait_for_more(self, count):
        wanted = len(self.answers) + count
        wait_until(lambda: len(self.answers) >= wanted)

    def _call(self, url, model, keyed):
        with Api(url, ADMIN_KEY) as api:
            while not self._stopping.wait(self._pause) and time.monotonic() < self._deadline:
                number = next(self._numbers)
                while (
                    not self._attempt(api, model, number, keyed)
                    and keyed
                    and time.monotonic() < self._deadline
                ):
                    pass

    def _attempt(self, api, model, number, keyed):
        application, response = f"{self.prefix}{number}", None
        try:
            headers = {"Idempotency-Key": application} if keyed else None
            response = api.try_score(model, self._applicants[number % 500], application, headers)
        except httpx.TransportError:
            pass
        status = response and response.status_code
        with self._lock:
            self.statuses[status] += 1
        if status == 200:
            self.answers[application] = response.json()["id"]
            return True
        if status == 503:
            self.retry_after.add(response.headers.get("retry-after"))
        time.sleep(0.1)
        return False

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, failure, *_):
        self._stopping.set()
        self._deadline = time.monotonic() + (0 if failure else 20)
        for thread in self._threads:
            thread.join()
