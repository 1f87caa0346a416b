import os
import shutil
from threading import current_thread

import pytest

from walker.addrs.parse import parse_provider_source
from walker.config.load import load_configuration
from walker.diagnostics import WalkerError
from walker.install.providers import packages
from walker.install.providers.installed import find_provider
from walker.install.providers.lock_file import read_lock_file
from walker.install.providers.packages import content_hash, this_platform

PEERS = ["registry.terraform.io", "registry.opentofu.org"]


def put(mirror, host, version="1.0.0", content="build"):
    folder = mirror / host / "acme/widget" / version / this_platform()
    folder.mkdir(parents=True)
    (folder / "terraform-provider-widget_v1").write_text(content)
    return folder / "terraform-provider-widget_v1"


def found(site, source="acme/widget"):
    installed = find_provider(load_configuration(site.directory), parse_provider_source(source), site.environ)
    return installed and installed.executable


@pytest.fixture
def mirror(site):
    site.configure(f'provider_installation {{\nfilesystem_mirror {{\npath = "{site.home}/mirror"\n}}\n}}\n')
    return site.home / "mirror"


@pytest.mark.parametrize("host", PEERS)
async def test_source_with_no_host_is_found_under_either_name(site, mirror, requiring, host):
    binary = put(mirror, host)
    requiring()
    assert found(site) is None
    await site.init()
    assert [name.host for name in read_lock_file(site.directory)] == [host]
    assert [found(site, f"{peer}/acme/widget").resolve() for peer in PEERS] == [binary, binary]


async def test_written_host_is_not_found_under_the_other_name(site, mirror, requiring):
    put(mirror, PEERS[1])
    requiring(f"{PEERS[0]}/acme/widget")
    assert "There is no build" in await site.refusal()


async def test_other_hosts_build_stands_in_only_if_it_is_the_same(site, mirror, requiring):
    put(mirror, PEERS[0])
    requiring()
    await site.init()
    before = site.lock.read_text()
    shutil.rmtree(mirror)
    binary = put(mirror, PEERS[1], content="another build")
    assert "matches none of the checksums" in await site.refusal()
    binary.write_text("build")
    await site.init()
    assert (found(site).resolve(), site.lock.read_text()) == (binary, before)


async def test_packed_mirror(site, mirror, registry, requiring):
    folder = mirror / PEERS[0] / "acme/widget"
    folder.mkdir(parents=True)
    package = registry.zip_of({"terraform-provider-widget": "packed"})
    (folder / f"terraform-provider-widget_1.0.0_{this_platform()}.zip").write_bytes(package)
    (folder / "terraform-provider-widget_2.0.0_plan9_arm.zip").write_bytes(package)
    requiring()
    await site.init()
    assert found(site).read_text() == "packed"


async def test_excluded_provider_is_not_asked_of_either_registry(site, registry, other_registry, requiring):
    site.configure('provider_installation {\ndirect {\nexclude = ["acme/*"]\n}\n}\n')
    requiring()
    assert "No method" in await site.refusal()
    assert registry.requests == other_registry.requests == []


async def test_customary_folder_takes_the_place_of_the_registry(site, registry, requiring):
    registry.add_provider("acme/widget", "2.0.0")
    binary = put(site.home / ".terraform.d/plugins", PEERS[0])
    requiring()
    await site.init()
    assert (found(site).resolve(), registry.requests) == (binary, [])


async def test_plugin_dir_is_the_only_source_until_it_is_forgotten(site, mirror, requiring):
    newer, older = put(mirror, PEERS[0], "2.0.0"), put(site.home / "plugins", PEERS[0])
    requiring()
    await site.init(plugin_dirs=[site.home / "plugins"])
    await site.init(upgrade=True)
    assert found(site).resolve() == older
    await site.init(upgrade=True, plugin_dirs=[""])
    assert found(site).resolve() == newer


async def test_installed_provider_serves_when_the_lock_file_is_gone(site, requiring):
    binary = put(site.directory / ".terraform/providers", PEERS[0])
    requiring()
    await site.init()
    assert found(site) == binary


async def test_development_override_needs_no_lock(site, requiring):
    binary = put(site.home, PEERS[0])
    site.configure(f'provider_installation {{\ndev_overrides {{\n"acme/widget" = "{binary.parent}"\n}}\n}}\n')
    requiring()
    assert [one.summary for one in await site.init()] == ["Provider development overrides are in effect"]
    assert found(site) == binary


async def test_altered_binary_or_changed_constraint_is_refused(site, mirror, requiring):
    binary = put(mirror, PEERS[0])
    requiring()
    await site.init()
    requiring(version="> 1")
    with pytest.raises(WalkerError, match=r"main\.tf:3: Inconsistent dependency lock file"):
        found(site)
    requiring()
    binary.write_text("BUILD")
    with pytest.raises(WalkerError, match="matches none of the checksums"):
        found(site)


def test_hash_is_remembered_until_the_file_is_touched(tmp_path, monkeypatch):
    binary = put(tmp_path, PEERS[0])
    monkeypatch.setattr(packages, "_SETTLED_NANOSECONDS", -(10**12))
    first = content_hash(binary.parent)
    with monkeypatch.context() as patch:
        patch.delattr(packages, "file_digest")
        assert content_hash(binary.parent) == first
    status = binary.stat()
    while binary.stat().st_ctime_ns == status.st_ctime_ns:
        binary.write_text("BUILD")
    os.utime(binary, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert content_hash(binary.parent) != first


def test_a_hash_that_was_begun_in_the_background_is_waited_for_unless_the_file_has_changed(tmp_path, monkeypatch):
    binary = put(tmp_path, PEERS[0])
    expected, digest, hashed = content_hash(binary.parent), packages.file_digest, []
    monkeypatch.setattr(packages, "_SETTLED_NANOSECONDS", 10**12)
    monkeypatch.setattr(packages, "file_digest", lambda path: hashed.append(current_thread().name) or digest(path))
    packages.hash_in_background(binary.parent)
    assert content_hash(binary.parent) == expected
    assert hashed == ["provider hash"]
    packages.hash_in_background(binary.parent)
    binary.write_text("another build")
    assert content_hash(binary.parent) != expected


@pytest.mark.parametrize(
    "text", ['provider "a/b/c/d" {\nversion = "1.0.0"\n}', 'provider "a/b" {\nversion = "../x"\n}', "<<<<<<< HEAD"]
)
def test_damaged_lock_file_is_a_located_error(write, text):
    with pytest.raises(WalkerError, match=r"\.terraform\.lock\.hcl:1"):
        read_lock_file(write({".terraform.lock.hcl": text}))
