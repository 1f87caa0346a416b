"""Finds the provider binary that `init`, walker's or Terraform's, installed, and checks it against the lock file."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from walker.addrs.address import ProviderSource
from walker.config.cli_config import development_overrides
from walker.config.model import Configuration
from walker.config.workspaces import data_directory
from walker.diagnostics import Code
from walker.file_stamps import about_to_read
from walker.install.providers.lock_file import LOCK_FILE, Locked, read_lock_file
from walker.install.providers.packages import (
    content_hash,
    executable_in,
    hash_in_background,
    package_folder,
    this_platform,
)
from walker.install.providers.requirements import Requirement, requirements


def providers_folder(directory: Path, environ: Mapping[str, str]) -> Path:
    return data_directory(directory, environ) / "providers"


def locked_name(requirement: Requirement, lock: Mapping[ProviderSource, Locked], base: Path) -> ProviderSource | None:
    """The lock file's entry for a provider. Of two, one that is installed comes first."""
    names = [name for name in requirement.names if name in lock]
    installed = (name for name in names if package_folder(base, name, lock[name].version).is_dir())
    return next(installed, names[0] if names else None)


def check_selection(requirement: Requirement, name: ProviderSource, locked: Locked) -> None:
    if not requirement.constraints.allows(locked.version):
        detail = (
            f"{LOCK_FILE} selects {name} {locked.version}, but the configuration requires "
            f'"{requirement.constraints}". Run "walker init -upgrade" to select another version.'
        )
        raise Code.LOCK_FILE.failure("Inconsistent dependency lock file", detail, requirement.range)


class Installed(NamedTuple):
    executable: Path
    hash: str | None = None
    """The `h1:` hash of its package, if that was checked against the lock file."""


def find_provider(configuration: Configuration, source: ProviderSource, environ: Mapping[str, str]) -> Installed | None:
    """None if it is not installed. Raises if what is installed is not what the lock file and constraints allow."""
    requirement = next(found for found in requirements(configuration, [source]) if source in found.names)
    overrides = development_overrides(environ)
    for name in requirement.names:
        if name in overrides:
            return Installed(_executable(configuration.directory / overrides[name], name, requirement))
    base = providers_folder(configuration.directory, environ)
    lock = read_lock_file(configuration.directory)
    chosen = locked_name(requirement, lock, base)
    if chosen is None:
        return None
    locked = lock[chosen]
    check_selection(requirement, chosen, locked)
    package = package_folder(base, chosen, locked.version)
    about_to_read(package)
    if not package.is_dir():
        return None
    try:
        hash = content_hash(package) if locked.hashes else None
    except OSError as problem:
        raise Code.INIT_REQUIRED.failure(
            "Cannot read provider", f'{problem}. Run "walker init".', requirement.range
        ) from None
    if hash is not None and hash not in locked.hashes:
        detail = (
            f"The copy of {chosen} {locked.version} in {package} matches none of the checksums in {LOCK_FILE}, "
            'so it was not run. Run "walker init" to install it again.'
        )
        raise Code.VERIFICATION.failure("Provider does not match the lock file", detail, requirement.range)
    return Installed(_executable(package, chosen, requirement), hash)


def begin_hashing(directory: Path, environ: Mapping[str, str]) -> None:
    """Hash the installed packages while the configuration is parsed. Whatever is wrong is for `find_provider` to say.

    The lock file is only searched for their names, since parsing it is part of the work that this is to overlap.
    """
    with suppress(OSError, ValueError):
        lock = (directory / LOCK_FILE).read_text(encoding="utf-8")
        for package in providers_folder(directory, environ).glob(f"*/*/*/*/{this_platform()}"):
            *_, host, namespace, type, version, _ = package.parts
            if f'"{host}/{namespace}/{type}"' in lock and f'"{version}"' in lock:
                hash_in_background(package)


def _executable(package: Path, name: ProviderSource, requirement: Requirement) -> Path:
    found = executable_in(package, name)
    if found is None:
        detail = f"{package} has no file whose name starts with terraform-provider-{name.type}."
        raise Code.NO_RELEASE.failure("Provider has no executable", detail, requirement.range)
    return found
