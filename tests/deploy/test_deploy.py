"""No container engine or service manager runs in the tests: the files are checked, and their parts run."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from sqlalchemy import make_url

from attestmem.config.service import ServiceSettings
from attestmem.config.store import Config
from support.commands import run
from support.servers.databases import changed, connected, own_server
from support.servers.qdrant import LocalQdrant

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def output(*command, **options):
    ran = subprocess.run(command, capture_output=True, text=True, **options)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout + ran.stderr


@pytest.fixture
def deploy(tmp_path):
    copy = shutil.copytree(DEPLOY, tmp_path / "deploy", ignore=shutil.ignore_patterns("secrets"))
    output(copy / "make-secrets")
    return copy


def test_secrets_are_private_distinct_and_never_replaced(deploy):
    made = {path.name: path.read_text() for path in (deploy / "secrets").iterdir()}
    output(deploy / "make-secrets")
    assert {path.name: path.read_text() for path in (deploy / "secrets").iterdir()} == made
    assert made.keys() == yaml.safe_load((deploy / "compose.yaml").read_text())["secrets"].keys()
    assert len(set(made.values())) == len(made)
    assert (deploy / "secrets").stat().st_mode & 0o777 == 0o700


def test_compose_accepts_the_file_and_it_exposes_no_secret_or_database(deploy):
    shown = output(tool("docker-compose"), "-f", deploy / "compose.yaml", "config")
    services = yaml.safe_load(shown)["services"]
    assert services.keys() == {"attestmem", "migrate", "postgres", "qdrant", "collector"}
    assert not [path.name for path in (deploy / "secrets").iterdir() if path.read_text() in shown]
    assert {name for name, service in services.items() if "ports" in service} == {"attestmem", "collector"}
    assert not [name for name, service in services.items() if {"build", "image"} <= service.keys()]
    assert "owner_password" not in str(services["attestmem"])
    for service in services.values():
        assert all("127.0.0.1" in str(port) for port in service.get("ports", ()))
        assert service["cap_drop"] == ["ALL"]
        mounted = {secret["source"] for secret in service.get("secrets", ())}
        assert (
            set(re.findall(r"/run/secrets/(\w+)", f"{service.get('environment')} {service.get('command')}"))
            <= mounted
        )


@pytest.mark.filterwarnings("ignore:Api key is used with an insecure connection")
@pytest.mark.parametrize("powers", ["SUPERUSER", "CREATEROLE CREATEDB"])
def test_the_roles_and_settings_of_the_compose_file_give_a_working_store(deploy, folder, powers):
    services = yaml.safe_load((deploy / "compose.yaml").read_text())["services"]
    secrets = deploy / "secrets"
    with own_server() as postgres, LocalQdrant((secrets / "qdrant_api_key").read_text()) as qdrant:
        script = ("-X", "-v", "ON_ERROR_STOP=1", "-f", deploy / "postgres-roles.sql")
        with connected(postgres.url) as connection:
            connection.execute(f"CREATE ROLE admin LOGIN {powers} PASSWORD 'admin'")
        admin = changed(postgres.url, username="admin", password="admin")
        output(tool("psql"), admin, *script, env={**os.environ, "SECRETS": str(secrets)})
        here = {
            "/run/secrets": str(secrets),
            "@postgres/": f"@127.0.0.1:{make_url(postgres.url).port}/",
            "http://qdrant:6333": qdrant.url,
        }

        def inside(service, *command):
            with pytest.MonkeyPatch.context() as patch:
                for name, value in services[service]["environment"].items():
                    if name.startswith("ATTESTMEM_"):
                        patch.setenv(name, re.sub("|".join(here), lambda found: here[found[0]], value))
                return run(*command, "--store", folder, "--json").json()

        inside("migrate", *services["migrate"]["command"])
        inside("attestmem", "remember", "Refunded the April invoice", "--subject", "a")
        assert inside("attestmem", "recall", "Refunded the April invoice")["outcome"] == "found"
        assert inside("attestmem", "erase", "--subject", "a", "--yes")["records_erased"] == 1
    assert not (folder / "keys" / "master.key").exists()
    assert not (folder / "ledger.db").exists()


@pytest.mark.parametrize(("present", "data"), [("ledger/PG_VERSION", "/ledger"), ("PG_VERSION", "")])
def test_postgres_keeps_its_data_in_the_volume_and_finds_what_is_there(tmp_path, present, data):
    text = (DEPLOY / "compose.yaml").read_text().replace("/var/lib/postgresql", str(tmp_path))
    service = yaml.safe_load(text)["services"]["postgres"]
    assert f"ledger:{tmp_path}" in service["volumes"]
    (tmp_path / "ledger").mkdir()
    (tmp_path / present).touch()
    (script := tmp_path / "docker-entrypoint.sh").write_text('#!/bin/sh\necho "$PGDATA $1"')
    script.chmod(0o700)
    variables = {**service["environment"], "PATH": f"{tmp_path}:{os.defpath}"}
    assert output(*service["entrypoint"], env=variables) == f"{tmp_path}{data} postgres\n"


def test_the_image_runs_as_no_root_and_takes_in_the_package_alone():
    last_stage = (DEPLOY / "Dockerfile").read_text().rpartition("\nFROM ")[2]
    assert re.findall(r"^USER (\d+)", last_stage, re.MULTILINE) == ["10001"]
    assert f"EXPOSE {ServiceSettings().port}\n" in last_stage
    rules = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    folders = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"][
        "package-dir"
    ].values()
    assert rules[0] == "*"
    assert {rule[1:] for rule in rules if rule[0] == "!"} == {
        *folders,
        "pyproject.toml",
        "README.md",
        "LICENSE",
    }


def test_every_variable_that_the_files_set_is_a_setting():
    known = {f"ATTESTMEM_{name.upper()}" for name in (*Config.model_fields, "store", "model_cache")}
    known |= {f"ATTESTMEM_SERVICE__{name.upper()}" for name in ServiceSettings.model_fields}
    for name in ("Dockerfile", "compose.yaml", "attestmem.service"):
        assert set() < set(re.findall(r"ATTESTMEM_\w+", (DEPLOY / name).read_text())) <= known


def test_the_collectors_pipelines_name_only_what_it_defines():
    config = yaml.safe_load((DEPLOY / "collector.yaml").read_text())
    assert config["service"]["pipelines"].keys() == {"traces", "metrics"}
    for pipeline in config["service"]["pipelines"].values():
        assert all(set(names) <= config[kind].keys() for kind, names in pipeline.items())


def test_systemd_accepts_the_unit_and_rates_it_well_confined(tmp_path):
    analyze, unit = tool("systemd-analyze"), tmp_path / "attestmem.service"
    unit.write_text((DEPLOY / unit.name).read_text().replace("/opt/attestmem/bin/attestmem", sys.executable))
    assert unit.name not in output(analyze, "verify", unit)
    # Exposure is rated from 0 to 100, and the command fails above the threshold.
    assert "OK" in output(analyze, "security", "--offline=true", "--threshold=20", unit)
