import ssl

import pytest

from attestmem import InvalidInput, Memory, ServiceUnavailable
from support.servers.certificate import self_signed
from support.servers.serving import served


@pytest.fixture
def pem(tmp_path):
    return self_signed(tmp_path)


def rules(url, token, **options):
    with Memory.connect(url, token=token, retries=0, **options) as memory:
        return memory.rules()


def test_a_client_checks_the_servers_certificate(store, token, pem):
    with served(store, tls_cert=pem) as url:
        assert url.startswith("https://") and rules(url, token, verify=pem) == store.rules()
        with pytest.raises(ServiceUnavailable, match="CERTIFICATE_VERIFY_FAILED"):
            rules(url, token)


def test_a_server_can_require_a_clients_certificate(store, token, pem):
    context = ssl.create_default_context(cafile=pem)
    context.load_cert_chain(pem)
    with served(store, tls_cert=pem, tls_key=pem, tls_client_ca=pem) as url:
        assert rules(url, token, verify=context) == store.rules()
        with pytest.raises(ServiceUnavailable):
            rules(url, token, verify=pem)


def test_a_certificate_that_cannot_be_used_stops_the_start(store, pem):
    pem.write_text("not a certificate")
    for path, cause in ((pem, "cannot be used"), (pem.with_name("absent"), "there is no file")):
        with pytest.raises(InvalidInput, match=cause), served(store, tls_cert=path):
            pass
