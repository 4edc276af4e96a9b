"""The master key in a real Vault server, and on SoftHSM."""

import ctypes
import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from functools import partial
from itertools import pairwise
from types import SimpleNamespace

import hvac
import pkcs11
import pytest
from pydantic import SecretStr

from attestmem import MasterKeyError, ServiceUnavailable
from attestmem.ledger.custody.master_key import new_master_key, parse_master_key, unwrap_root, wrap_root
from attestmem.ledger.files import durable
from attestmem.service.server import Service
from support import bytescan
from support.commands import run
from support.servers.serving import free_port, until

TEXT, PIN, SOFTHSM = "Refunded the April invoice", "73915", "/usr/lib/softhsm/libsofthsm2.so"
POLICY = 'path "keys/memory/+/*" { capabilities = ["update"] }'


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    program = os.environ.get("ATTESTMEM_TEST_VAULT") or shutil.which("vault") or pytest.skip("no Vault")
    home, address = tmp_path_factory.mktemp("vault"), f"127.0.0.1:{free_port()}"
    (home / "vault.hcl").write_text(
        f'disable_mlock = true\nstorage "inmem" {{}}\n'
        f'listener "tcp" {{\naddress = "{address}"\ntls_disable = true\n}}'
    )
    admin = hvac.Client(f"http://{address}", token="")
    admin.session.trust_env = False

    def started():
        with suppress(OSError):
            return admin.sys.initialize(1, 1)

    command, quiet = [program, "server", "-config", home / "vault.hcl"], subprocess.DEVNULL
    with subprocess.Popen(command, env={"HOME": str(home)}, stdout=quiet, stderr=quiet) as process:
        try:
            secrets = until(started)
            admin.token = secrets["root_token"]
            admin.sys.submit_unseal_keys(secrets["keys"])
            admin.sys.enable_secrets_engine("transit", path="keys/memory")
            for name in ("first", "second"):
                admin.secrets.transit.create_key(name, mount_point="keys/memory")
            admin.sys.create_or_update_policy("memory", POLICY)
            yield SimpleNamespace(
                admin=admin,
                unseal=lambda: admin.sys.submit_unseal_keys(secrets["keys"]),
                address=f"http://{address}/v1/keys/memory/keys/first",
                variable="VAULT_TOKEN",
                parameter="?token_file=",
                secret=admin.auth.token.create(policies=["memory"])["auth"]["client_token"],
            )
        finally:
            process.kill()


@pytest.fixture(scope="module")
def device(tmp_path_factory):
    tool = shutil.which("softhsm2-util") or pytest.skip("no SoftHSM")
    home = tmp_path_factory.mktemp("device")
    (home / "conf").write_text(f"directories.tokendir = {home}\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SOFTHSM2_CONF", str(home / "conf"))
        command = [tool, "--init-token", "--free", "--label", "the bank", "--pin", PIN, "--so-pin", PIN[::-1]]
        subprocess.run(command, check=True, capture_output=True)
        with pkcs11.lib(SOFTHSM).get_token(token_label="the bank").open(rw=True, user_pin=PIN) as session:
            for name in ("first", "second"):
                key = session.generate_key(pkcs11.KeyType.AES, 256, label=name, store=True)
                assert not key[pkcs11.Attribute.EXTRACTABLE]
        yield SimpleNamespace(
            address=f"pkcs11:token=the%20bank;object=first?module-path={SOFTHSM}",
            variable="ATTESTMEM_PKCS11_PIN",
            parameter="&pin-source=file:",
            secret=PIN,
        )


@pytest.fixture(params=["vault", "device"])
def holder(request, monkeypatch):
    found = request.getfixturevalue(request.param)
    monkeypatch.setenv(found.variable, found.secret)
    return found


def test_a_store_moves_there_and_then_no_file_of_it_opens_it(
    holder, open_memory, folder, tmp_path, monkeypatch
):
    run("remember", TEXT, "--subject", "a", "--store", folder)
    run("backup", "--out", tmp_path / "before", "--store", folder)
    old = (folder / "keys" / "master.key").read_text().strip()
    assert run("key", "rotate-master", "--to", holder.address, "--store", folder).code == 0
    assert not bytescan.found(folder, [old.encode(), holder.secret.encode() + b"\n"])
    with pytest.raises(MasterKeyError, match="is not the one"):
        open_memory(master_key=old)
    assert "held elsewhere" in run("key", "rotate-master", "--store", folder).err
    assert run("restore", tmp_path / "before", "--yes", "--store", folder).code == 0
    with open_memory() as memory, Service(memory, listen=False):
        assert run("recall", TEXT, "--store", folder, "--json").json()["outcome"] == "found"
        assert memory.erase(subject="a").records_erased == 1
    monkeypatch.delenv(holder.variable)
    with pytest.raises(MasterKeyError, match=holder.variable):
        open_memory()


def test_a_store_can_begin_there_and_move_on_and_back(holder, open_memory, folder, tmp_path, monkeypatch):
    monkeypatch.delenv(holder.variable)
    (tmp_path / "secret").write_text(f"\ufeff{holder.secret}\r\n")
    first = f"{holder.address}{holder.parameter}{tmp_path / 'secret'}"
    keys = [first, first.replace("first", "second"), new_master_key()]
    for old, new in pairwise(keys):
        with open_memory(master_key=old) as memory:
            memory.remember(TEXT, subject="a")
            memory.maintenance.rotate_master_key(SecretStr(new))
        with pytest.raises(MasterKeyError, match="is not the one"):
            open_memory(master_key=old)
    assert len(list(open_memory(master_key=keys[-1]).records())) == 2
    assert not (folder / "keys" / "master.key").exists()


@pytest.mark.parametrize("writes", [1, 2, 3])
def test_a_move_that_is_cut_short_leaves_a_store_that_opens(holder, open_memory, monkeypatch, writes):
    replace, done = durable.replace, []

    def failing(path, data):
        if len(done) == writes - 1:
            raise OSError("the disk is gone")
        done.append(replace(path, data))

    with open_memory() as memory, monkeypatch.context() as patch, pytest.raises(Exception, match="is gone"):
        memory.remember(TEXT, subject="a")
        patch.setattr(durable, "replace", failing)
        memory.maintenance.rotate_master_key(SecretStr(holder.address))
    assert open_memory().recall(TEXT).answerable


def test_a_key_that_cannot_be_used_is_named_and_changes_nothing(holder, folder, monkeypatch):
    run("remember", TEXT, "--subject", "a", "--store", folder)
    before = [(folder / "keys" / name).read_bytes() for name in ("master.key", "root.key")]
    missing = run("key", "rotate-master", "--to", holder.address.replace("first", "third"), "--store", folder)
    monkeypatch.setenv(holder.variable, "wrong-secret")
    refused = run("key", "rotate-master", "--to", holder.address, "--store", folder)
    assert (missing.code, "third" in missing.err) == (1, True)
    assert (refused.code, "refused" in refused.err, "wrong-secret" in refused.err) == (1, True, False)
    assert [(folder / "keys" / name).read_bytes() for name in ("master.key", "root.key")] == before


def test_any_flipped_bit_of_a_wrapping_gives_the_root_or_nothing(holder):
    key, root = parse_master_key(holder.address), os.urandom(32)
    content = wrap_root(root, key)
    for at in range(0, len(content), 7):
        flipped = content[:at] + bytes([content[at] ^ 1 << at % 8]) + content[at + 1 :]
        assert unwrap_root(flipped, key) in (None, root)
    assert (unwrap_root(content, key), unwrap_root(content[:9], key)) == (root, None)


def test_a_sealed_vault_keeps_a_store_shut_and_no_key_file_is_made(vault, open_memory, tmp_path, monkeypatch):
    monkeypatch.setenv("VAULT_TOKEN", vault.secret)
    with open_memory(master_key=vault.address) as memory:
        vault.admin.secrets.transit.rotate_key("first", mount_point="keys/memory")
        vault.admin.sys.seal()
        memory.remember(TEXT, subject="a")
    try:
        for path in (tmp_path / "store", tmp_path / "new"):
            with pytest.raises(ServiceUnavailable, match="sealed"):
                open_memory(path, master_key=vault.address)
    finally:
        vault.unseal()
    assert not list(tmp_path.rglob("master.key"))
    assert open_memory(master_key=vault.address).recall(TEXT).answerable


@pytest.mark.parametrize(
    "address",
    [
        "http://vault.invalid:8200/v1/transit/keys/a",
        "https://127.0.0.1:1/transit/a",
        "https://user:hunter2@127.0.0.1:1/v1/transit/keys/a",
        "https://127.0.0.1:1/v1/transit/keys/a?token=hunter2",
        "https://[/v1/transit/keys/a",
        "pkcs11:object=a",
        "pkcs11:token=t;object=a?module-path=m&pin-value=hunter2",
    ],
)
def test_an_address_that_is_malformed_or_holds_a_secret_is_refused_and_not_repeated(address):
    with pytest.raises(MasterKeyError, match="must have the form") as raised:
        parse_master_key(address)
    assert "hunter2" not in str(raised.value)


def test_a_key_itself_is_not_taken_on_the_command_line(folder):
    ran = run("key", "rotate-master", "--to", new_master_key(), "--store", folder)
    assert (ran.code, "--new-key-file" in ran.err) == (2, True)


def test_a_version_that_vault_has_retired_is_not_called_a_wrong_key(vault, open_memory, monkeypatch):
    monkeypatch.setenv("VAULT_TOKEN", vault.secret)
    transit, address = vault.admin.secrets.transit, vault.address.replace("first", "retiring")
    key = {"name": "retiring", "mount_point": "keys/memory"}
    transit.create_key(**key)
    open_memory(master_key=address).close()
    transit.rotate_key(**key)
    transit.update_key_configuration(**key, min_decryption_version=2)
    with pytest.raises(MasterKeyError, match="min_decryption_version"):
        open_memory(master_key=address)
    transit.update_key_configuration(**key, min_decryption_version=1)
    with open_memory(master_key=address) as memory:
        memory.maintenance.rotate_master_key(SecretStr(address))
    transit.update_key_configuration(**key, min_decryption_version=2)
    assert open_memory(master_key=address).verify().events


@pytest.mark.parametrize("tells_its_nonce", [True, False])
def test_a_device_that_chooses_the_nonce_and_has_no_read_only_session(device, monkeypatch, tells_its_nonce):
    """SoftHSM, made to behave as AWS describes CloudHSM."""
    monkeypatch.setenv(device.variable, device.secret)
    token = pkcs11.lib(SOFTHSM).get_token(token_label="the bank")

    def encrypt(key, data, mechanism, mechanism_param):
        given, own = mechanism_param.nonce, os.urandom(12)
        if any(given):
            raise pkcs11.MechanismParamInvalid
        if tells_its_nonce:
            ctypes.memmove(given, own, len(own))
        parameters = pkcs11.GCMParams(own, mechanism_param.aad)
        return key.encrypt(data, mechanism=mechanism, mechanism_param=parameters)

    @contextmanager
    def session(rw=False, **login):
        assert rw
        with token.open(rw=rw, **login) as opened:
            key = opened.get_key(label="first")
            wrapped = SimpleNamespace(encrypt=partial(encrypt, key), decrypt=key.decrypt)
            yield SimpleNamespace(get_key=lambda *_: wrapped)

    found = SimpleNamespace(flags=token.flags, open=session)
    monkeypatch.setattr(pkcs11, "lib", lambda _: SimpleNamespace(get_token=lambda **_: found))
    key, root = parse_master_key(device.address), os.urandom(32)
    if tells_its_nonce:
        assert unwrap_root(wrap_root(root, key), key) == root
    else:
        with pytest.raises(MasterKeyError, match="nonce"):
            wrap_root(root, key)
