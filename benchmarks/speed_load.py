"""32 HTTP clients on a real server process, for a minute without erasures and a minute with them."""

import re
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count, cycle
from pathlib import Path

import httpx
from figures import Figure
from workload import RandomVectors, fill, questions, records

from attestmem import Memory

CLIENTS, SECONDS, PER_SUBJECT = 32, 60, 100
# The clients use the first half of the subjects, and the second half is erased.
SIZE = 20_000


class _Load:
    def __init__(self, url: str, token: str) -> None:
        self._url, self._headers = f"{url}/v1/", {"Authorization": f"Bearer {token}"}
        self.replies: Counter[str] = Counter()
        self.written: list[str] = []
        self.erased = 0
        self._counting = threading.Lock()

    def _post(self, client: httpx.Client, path: str, body: dict[str, object]) -> httpx.Response | None:
        try:
            reply = client.post(path, json=body)
        except httpx.TransportError:
            reply = None
        stated = reply is not None and reply.status_code in (429, 503) and "retry-after" in reply.headers
        kind = "ok" if reply is not None and reply.is_success else "turned away" if stated else "error"
        with self._counting:
            self.replies[kind] += 1
        if reply is not None and stated:
            time.sleep(float(reply.headers["retry-after"]))
        return reply if kind == "ok" else None

    def _client(self) -> httpx.Client:
        return httpx.Client(
            base_url=self._url, headers=self._headers, timeout=60, trust_env=False, verify=False
        )

    def _work(self, asked: list[tuple[str, str]], until: float) -> list[float]:
        """Four recalls to each write."""
        times = []
        with self._client() as client:
            for turn, (query, subject) in zip(count(), cycle(asked)):
                if (start := time.perf_counter()) > until:
                    break
                if turn % 5:
                    reply = self._post(
                        client, "recall", {"query": query, "subject": subject, "profile": "fast"}
                    )
                elif reply := self._post(client, "remember", {"text": f"Asked: {query}", "subject": subject}):
                    self.written.append(reply.json()["id"])
                if reply:
                    times.append(time.perf_counter() - start)
        return times

    def _erase(self, until: float) -> None:
        with self._client() as client:
            for number in range(SIZE // PER_SUBJECT // 2, SIZE // PER_SUBJECT):
                if time.perf_counter() < until:
                    self.erased += bool(self._post(client, "erase", {"subject": f"s{number}"}))

    def run(self, length: float, *, erasing: bool) -> list[float]:
        asked, until = questions(SIZE // 2, PER_SUBJECT, 1_000), time.perf_counter() + length
        with ThreadPoolExecutor(CLIENTS + 1) as pool:
            erasures = pool.submit(self._erase, until if erasing else 0)
            work = [pool.submit(self._work, asked[number::CLIENTS], until) for number in range(CLIENTS)]
        erasures.result()
        return [each for done in work for each in done.result()]


def _url(log: Path, server: subprocess.Popen[bytes]) -> str:
    while not (found := re.search(r"Serving on (\S+)", log.read_text())):
        if server.poll() is not None:
            raise SystemExit(log.read_text())
        time.sleep(0.1)
    return found[1]


def measure(scratch: Path) -> Iterator[Figure]:
    folder, log = scratch / "served", scratch / "server.log"
    with Memory.open(folder, models=RandomVectors()) as memory:
        fill(memory, records(SIZE, PER_SUBJECT))
        token = memory.tokens.create("owner").token
    command = [sys.executable, "-m", "attestmem", "serve", "--port", "0", "--store", str(folder)]
    with log.open("wb") as output, subprocess.Popen(command, stderr=output, stdout=output) as server:
        try:
            load = _Load(_url(log, server), token)
            load.run(5, erasing=False)
            calm, erasing = load.run(SECONDS, erasing=False), load.run(SECONDS, erasing=True)
        finally:
            server.terminate()
    with Memory.open(folder) as memory:
        memory.verify()
        lost = set(load.written) - {record.id for record in memory.records()}
    p99, calm_p99 = (1000 * statistics.quantiles(times, n=100)[-1] for times in (erasing, calm))
    yield Figure(f"{CLIENTS} clients with erasures, p99", "ms", p99, "none", calm_p99, at_most=3)
    yield Figure(
        f"{CLIENTS} clients with erasures, calls",
        "a second",
        len(erasing) / SECONDS,
        "none",
        len(calm) / SECONDS,
    )
    yield Figure("Subjects erased meanwhile", "", load.erased)
    yield Figure("Calls turned away with a stated 429 or 503", "", load.replies["turned away"])
    yield Figure("Other errors", "", load.replies["error"], at_most=0)
    yield Figure("Acknowledged writes lost", "", len(lost), at_most=0)
