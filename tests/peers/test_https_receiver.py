"""A notice over TLS, to a receiver that checks its signature with the `standardwebhooks` package."""

import pytest

from attestmem import ALL
from support.servers.certificate import self_signed
from support.servers.consumer import receiving
from support.servers.serving import until


@pytest.mark.parametrize("trusted", [True, False])
def test_an_erasure_is_announced_only_to_a_receiver_whose_certificate_is_trusted(
    memory, tmp_path, monkeypatch, trusted
):
    pem = self_signed(tmp_path)
    if trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    with receiving(pem) as receiver:
        memory.grant("crm", subject=ALL)
        receiver.secret = memory.privacy.add_consumer("crm", url=receiver.url).secret
        memory.remember("Lives in Graz", subject="ana", ref="home")
        memory.erase(subject="ana")
        until(lambda: all(each.failures for each in memory.privacy.deliveries()))
    assert [notice["subject"] for notice in receiver.tries] == (["ana"] if trusted else [])
    assert len(memory.privacy.deliveries()) == (0 if trusted else 1)
