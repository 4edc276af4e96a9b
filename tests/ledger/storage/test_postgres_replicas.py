"""PostgreSQL as a managed service runs it: over TLS, and with a standby that takes over."""

import shutil

import pytest
from sqlalchemy import make_url

from attestmem import IntegrityError, ServiceUnavailable
from support.servers.certificate import self_signed
from support.servers.databases import changed, connected, own_server
from support.servers.serving import until

TEXT, SECRET = "Refunded the April invoice", "Allergic to penicillin"


def either(*servers):
    """A URL that leads to whichever of them takes writes."""
    hosts = "&".join(f"host=127.0.0.1:{make_url(each.url).port}" for each in servers)
    return f"{servers[0].url.partition('@')[0]}@/postgres?{hosts}&target_session_attrs=read-write"


def test_over_tls_only_the_right_server_is_believed(open_memory, tmp_path):
    (tmp_path / "other").mkdir()
    right, wrong = self_signed(tmp_path), self_signed(tmp_path / "other")
    with own_server() as server:
        own = shutil.copy(right, server.folder / "data" / "tls.pem")
        own.chmod(0o600)
        shutil.chown(own, (server.folder / "data").stat().st_uid)
        server.configure(ssl="on", ssl_cert_file=own, ssl_key_file=own)

        def url(authority):
            return changed(server.url, query={"sslmode": "verify-full", "sslrootcert": str(authority)})

        with open_memory(database_url=url(right)) as memory, connected(server.url) as connection:
            memory.remember(TEXT, subject="a")
            assert memory.recall(TEXT).answerable
            sessions = (
                "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = %s"
            )
            assert set(connection.execute(sessions, ["attestmem"])) == {(True,)}
        with pytest.raises(ServiceUnavailable, match="certificate verify failed"):
            open_memory(database_url=url(wrong))


def test_a_synchronous_standby_takes_over_with_nothing_lost_or_back(open_memory):
    with own_server() as primary, own_server(primary) as standby:
        primary.configure(synchronous_standby_names="*")
        with open_memory(database_url=either(primary, standby)) as memory:
            memory.remember(TEXT, subject="kept")
            memory.remember(SECRET, subject="erased")
            memory.erase(subject="erased")
            primary.control("pause")
            assert memory.recall(TEXT).outcome == "unavailable"
            standby.control("promote")
            until(lambda: memory.recall(TEXT).answerable)
            memory.remember("Moved to Leeds", subject="kept")
            assert [each.text for each in memory.records()] == [TEXT, "Moved to Leeds"]
            assert memory.verify().ok


def test_a_standby_that_missed_an_erasure_or_a_revocation_gives_nothing(open_memory):
    with own_server() as primary, open_memory(database_url=primary.url) as first:
        first.remember(SECRET, subject="erased")
        first.remember(TEXT, subject="closed")
        grant = first.grant("bot", subject="closed")
        with own_server(primary) as standby, open_memory(database_url=either(primary, standby)) as memory:
            assert memory.acting_as("bot").recall(TEXT).answerable
            standby.control("pause")
            memory.erase(subject="erased")
            memory.revoke(grant.id)
            primary.control("pause")
            standby.control("resume")
            standby.control("promote")
            for caller, text in ((memory, SECRET), (memory.acting_as("bot"), TEXT)):
                assert caller.recall(text).outcome == "unavailable"
            with pytest.raises(IntegrityError, match="restore"):
                open_memory(database_url=standby.url)
