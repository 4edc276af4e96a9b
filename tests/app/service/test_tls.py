import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from attestmem import InvalidInput, Memory, ServiceUnavailable
from support.servers.serving import served


@pytest.fixture
def pem(tmp_path):
    """A self-signed certificate with its key, for both ends."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now, day, form = datetime.now(UTC), timedelta(days=1), serialization.Encoding.PEM
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    secret = key.private_bytes(form, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "tls.pem").write_bytes(certificate.public_bytes(form) + secret)
    return tmp_path / "tls.pem"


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
