"""Web servers and `multiprocessing` fork after a store or a client was opened."""

import subprocess
import sys

from support.servers.serving import served
from support.shared import ROOT

EMBEDDED = """
from support.standin import StandInModels

memory = Memory.open(sys.argv[1], models=StandInModels())
memory.remember("Before", subject="ann")
if not os.fork():
    try:
        memory.remember("In the child", subject="ann")
    except StoreError as error:
        print("forked" in str(error))
    memory.close()
    sys.exit()
os.wait()
try:
    Memory.open(sys.argv[1], lock_wait_seconds=0)
except StoreLocked as error:
    print(str(os.getpid()) in str(error))
memory.remember("After", subject="ann")
print(*(record.text for record in memory.records()), memory.verify().ok)
"""

CONNECTED = """
memory = Memory.connect(sys.argv[1], token=sys.argv[2], retries=0, timeout=20)
memory.records_page("ann")
subject = "ann" if (child := os.fork()) else "bob"
own = all(memory.records_page(subject).records[0].subject == subject for _ in range(40))
if child:
    print(own, os.wait()[1] == 0)
sys.exit(not own)
"""


def printed(code, *arguments):
    """Only a process of its own may fork: this one has the threads of other tests."""
    start = f"import os, sys\nsys.path.append({str(ROOT / 'tests')!r})\nfrom attestmem import *\n"
    done = subprocess.run(
        [sys.executable, "-c", start + code, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_a_forked_child_neither_uses_nor_closes_its_parents_store(folder):
    assert printed(EMBEDDED, folder) == ["True", "True", "Before", "After", "True"]


def test_a_forked_client_never_reads_the_other_processes_replies(memory):
    memory.remember_many({"text": "A note", "subject": subject} for subject in ("ann", "bob"))
    with served(memory) as url:
        assert printed(CONNECTED, url, memory.tokens.create("owner").token) == ["True", "True"]
