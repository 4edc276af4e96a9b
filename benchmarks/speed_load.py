"""32 HTTP clients on a real server process, for a minute without erasures and a minute with them."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, cycle
from pathlib import Path

import httpx
from figures import Figure
from workload import RandomVectors, fill, questions, records

from attestmem import Memory

CLIENTS, SECONDS, PER_SUBJECT = 32, 60, 100
SIZE = 20_000


class Load:
    """The clients use the first half of the subjects, and the second half is erased."""

    def __init__(self, url: str, token: str, size: int) -> None:
        self._url, self._headers = f"{url}/v1/", {"Authorization": f"Bearer {token}"}
        self.replies: Counter[str] = Counter()
        self.written: list[str] = []
        self.certificates: list[float] = []
        """How long each erasure took."""
        self._asked = questions(size // 2, PER_SUBJECT, 1_000)
        self._doomed = list(range(size // PER_SUBJECT // 2, size // PER_SUBJECT))
        self._until, self._erasing = 0.0, False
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
            base_url=self._url, headers=self._headers, timeout=300, trust_env=False, verify=False
        )

    def _work(self, asked: list[tuple[str, str]]) -> list[float]:
        """Four recalls to each write."""
        times = []
        with self._client() as client:
            for turn, (query, subject) in zip(count(), cycle(asked)):
                if (start := time.perf_counter()) > self._until and not self._erasing:
                    break
                if turn % 5:
                    reply = self._post(
                        client, "recall", {"query": query, "subject": subject, "profile": "fast"}
                    )
                elif reply := self._post(client, "remember", {"text": f"Asked: {query}", "subject": subject}):
                    self.written.append(reply.json()["id"])
                if reply and time.perf_counter() <= self._until:
                    times.append(time.perf_counter() - start)
        return times

    def _erase(self, length: float) -> None:
        """It begins once the load has lasted a while, and the load goes on until its last certificate."""
        try:
            time.sleep(length / 4)
            with self._client() as client:
                while self._doomed and (start := time.perf_counter()) < self._until:
                    if self._post(client, "erase", {"subject": f"s{self._doomed.pop(0)}"}):
                        self.certificates.append(time.perf_counter() - start)
        finally:
            self._erasing = False

    def run(self, length: float, *, erasing: bool) -> list[float]:
        """The time of each call that succeeded within `length` seconds."""
        self._until, self._erasing = time.perf_counter() + length, erasing
        with ThreadPoolExecutor(CLIENTS + 1) as pool:
            erasures = [pool.submit(self._erase, length)] if erasing else []
            work = [pool.submit(self._work, self._asked[number::CLIENTS]) for number in range(CLIENTS)]
        return [each for done in (*erasures, *work) for each in done.result() or ()]


@dataclass(frozen=True)
class Server:
    url: str
    pid: int

    def _cpu(self) -> float:
        children = (file.read_text() for file in Path(f"/proc/{self.pid}/task").glob("*/children"))
        with_workers = [self.pid, *" ".join(children).split()]
        fields = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in with_workers)
        return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")

    def cpu_once_idle(self) -> float:
        """Its seconds of CPU so far, once it has finished what it does in the background."""
        before = -1.0
        while (spent := self._cpu()) - before > 0.1:
            before = spent
            time.sleep(1.5)
        return spent


@contextmanager
def serving(python: str, *options: object, timed: Path | None = None) -> Iterator[Server]:
    """With causes worked out every second, so that little of that work is left when a load ends.

    A single process keeps its seconds in the models in the file `timed`.
    """
    program = (Path(__file__).with_name("speed_served.py"), timed) if timed else ("-m", "attestmem")
    command = [python, "-P", *map(str, (*program, "serve", "--port", "0", *options))]
    variables = {**os.environ, "ATTESTMEM_ATTRIBUTION_SECONDS": "1"}
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(command, stderr=log, stdout=log, env=variables) as process,
    ):
        try:
            while not (found := re.search(r"Serving on (\S+)", said := Path(log.name).read_text())):
                if process.poll() is not None:
                    raise SystemExit(said)
                time.sleep(0.1)
            (server := Server(found[1], process.pid)).cpu_once_idle()
            yield server
        finally:
            process.terminate()


def measure(scratch: Path) -> Iterator[Figure]:
    folder = scratch / "served"
    with Memory.open(folder, models=RandomVectors()) as memory:
        fill(memory, records(SIZE, PER_SUBJECT))
        token = memory.tokens.create("owner").token
    with serving(sys.executable, "--store", folder) as server:
        load = Load(server.url, token, SIZE)
        load.run(5, erasing=False)
        calm, erasing = load.run(SECONDS, erasing=False), load.run(SECONDS, erasing=True)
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
    yield Figure("Subjects erased meanwhile", "", len(load.certificates))
    yield Figure("Calls turned away with a stated 429 or 503", "", load.replies["turned away"])
    yield Figure("Other errors", "", load.replies["error"], at_most=0)
    yield Figure("Acknowledged writes lost", "", len(lost), at_most=0)
