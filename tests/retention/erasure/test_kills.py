from itertools import count

import pytest

from attestmem import Memory
from support import bytescan, killing
from support.servers.databases import DATABASES, database_settings
from support.standin import StandInModels

ANN, BOB = "Ann Okafor", "Bob Lindqvist"
ANNS, BOBS, LATER = "The biopsy showed a benign lesion", "The mortgage is fixed until 2031", "Written later"


def opened(folder, settings):
    return Memory.open(folder, models=StandInModels(), **settings)


def texts(memory):
    return sorted(record.text for record in memory.records())


@pytest.mark.parametrize("database", DATABASES)
def test_an_erasure_finishes_after_a_kill_at_any_step(database, folder):
    with database_settings(database) as settings:
        memory = opened(folder, settings)
        memory.remember(BOBS, subject=BOB)
        for step in count(0, 1 if database == "sqlite" else 4):
            with memory:
                memory.remember(ANNS, subject=ANN)
                traces = bytescan.traces(memory, folder, ANN, [ANNS])
            finished = killing.run(killing.erase, folder, settings, ANN, step=step)
            memory = opened(folder, settings)
            if ANNS in texts(memory):
                # Only a kill before the request was committed leaves the record, whole.
                assert step < 3
                memory.erase(subject=ANN)
            assert texts(memory) == [BOBS] and memory._runtime.eraser.finish() == 0
            assert memory.recall("Until when is the mortgage fixed?").answerable and memory.verify().ok
            assert not bytescan.found(folder, traces.all())
            if finished:
                break
        memory.close()
    assert all(
        any(name in each for each in finished) for name in ("destroy_keys", "_rebuild", "_verify", "_certify")
    )


@pytest.mark.parametrize("database", DATABASES)
def test_a_restore_is_whole_or_undone_after_a_kill_at_any_step(database, folder, tmp_path):
    backup, outcomes = tmp_path / "backup", []
    with database_settings(database) as settings:
        with opened(folder, settings) as memory:
            memory.remember_many([{"text": ANNS, "subject": ANN}, {"text": BOBS, "subject": BOB}])
            grant = memory.grant("clerk", subject=BOB)
            traces = bytescan.traces(memory, folder, ANN, [ANNS])
            memory.maintenance.backup(backup)
            memory.erase(subject=ANN)
            memory.revoke(grant.id)
        steps = killing.run(killing.restore_backup, folder, settings, backup)
        # Only the move to the server differs between databases.
        wanted = "_put_in_place" if database == "sqlite" else "_move_ledger"
        chosen = [at for at, step in enumerate(steps) if wanted in step]
        assert any("take_over" in step for step in steps) and chosen
        commits = [at for at, step in enumerate(steps) if step.startswith("writing") and "_advance" in step]
        memory = opened(folder, settings)
        for step in [*chosen, *commits] if database == "sqlite" else [chosen[0] - 1, *chosen]:
            with memory:
                if LATER not in texts(memory):
                    memory.remember(LATER, subject=BOB)
                origin = memory.verify().origin
            assert killing.run(killing.restore_backup, folder, settings, backup, step=step) is None
            memory = opened(folder, settings)
            outcomes.append(restored := memory.verify().origin != origin)
            assert texts(memory) == ([BOBS] if restored else [BOBS, LATER]), steps[step]
            assert memory.grants() == [] and memory._runtime.eraser.finish() == 0
            assert not bytescan.found(folder, traces.all()) and not list(folder.rglob("restoring"))
        memory.close()
    assert outcomes == sorted(outcomes) and outcomes[-1] and (database != "sqlite" or not outcomes[0])


@pytest.mark.parametrize("which", ["master", "signing"])
def test_the_store_opens_after_a_kill_at_any_step_of_a_rotation(folder, which):
    with opened(folder, {}) as memory:
        certificate = memory.erase(subject=ANN)
    for step in count():
        finished = killing.run(killing.rotate, folder, {}, which, step=step)
        with opened(folder, {}) as memory:
            keys = memory.maintenance.verifier_keys()
            assert memory.verify().verifier_key == keys.current
            certificate.verify("\n".join((*keys.former, keys.current)))
        if finished:
            break
    assert step > 5
