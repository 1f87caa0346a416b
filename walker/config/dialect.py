"""Whether a root module is read as Terraform reads it or as OpenTofu does, and which files that makes its own.

OpenTofu also reads `.tofu` and `.tofu.json` files, and each hides the `.tf` or `.tf.json` file of the same name.
Leaving one out would plan to destroy all that it declares, so any sign of OpenTofu is enough to choose its dialect.
One dialect holds for the root module and for every module that it calls.
"""

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TypeAlias

from walker.addrs.address import ProviderSource
from walker.config.sources import OPENTOFU_HOST
from walker.diagnostics import Code
from walker.file_stamps import about_to_list

SETTING = "WALKER_DIALECT"
_TWINS = {".tofu": ".tf", ".tofu.json": ".tf.json"}
OPENTOFU_SUFFIXES = tuple(_TWINS)
MODULE_SUFFIXES = (*_TWINS.values(), *OPENTOFU_SUFFIXES)
"""The endings of configuration files, in either dialect."""

LOCK_FILE_SIGN = "# Modules here are read as OpenTofu reads them, with their .tofu files.\n"
"""A line of the opening comment of a lock file that walker wrote in OpenTofu's dialect. Its providers' host does not
tell, since a folder in either dialect may download from OpenTofu's registry."""

StoredProviders: TypeAlias = Callable[[], Iterable[ProviderSource]]
"""Gives the providers that the state names. It may have to fetch the state, so it is asked last."""
_READ = (*MODULE_SUFFIXES, ".tfvars", ".tfvars.json")


class Dialect(StrEnum):
    TERRAFORM = "terraform"
    OPENTOFU = "opentofu"

    @property
    def program(self) -> str:
        return "OpenTofu" if self is Dialect.OPENTOFU else "Terraform"


class DialectChoice:
    """The dialect of one load. Calling it gives the last word, for which the state may have to be fetched."""

    def __init__(self, directory: Path, environ: Mapping[str, str], stored: StoredProviders = tuple) -> None:
        self._find = partial(find_dialect, directory, environ)
        self._stored = stored
        self._found: Dialect | None = None
        self._final = False

    def __call__(self) -> Dialect:
        if not self._final:
            self._found, self._final = self._find(self._stored), True
        return self.so_far

    @property
    def so_far(self) -> Dialect:
        """By the folder and the environment, and by the state only if that has been asked already."""
        if self._found is None:
            self._found = self._find()
        return self._found


def chosen_dialect(environ: Mapping[str, str]) -> Dialect | None:
    """The dialect that walker's own setting names, which overrules every other sign."""
    text = environ.get(SETTING, "")
    try:
        return Dialect(text.lower()) if text else None
    except ValueError:
        raise Code.OPTION.failure(
            f"Invalid {SETTING}", f'It must be "terraform" or "opentofu", and is "{text}".'
        ) from None


def find_dialect(directory: Path, environ: Mapping[str, str], stored: StoredProviders = tuple) -> Dialect:
    """The dialect of the root module in a folder."""
    if chosen := chosen_dialect(environ):
        return chosen
    program = os.path.basename(environ.get("TG_TF_PATH") or environ.get("TERRAGRUNT_TFPATH") or "")
    if (
        "tofu" in program
        or any(name.endswith(OPENTOFU_SUFFIXES) for name in visible_files(directory))
        or _has_opentofu_lock_file(directory)
        or any(source.host == OPENTOFU_HOST for source in stored())
    ):
        return Dialect.OPENTOFU
    return Dialect.TERRAFORM


def visible_files(directory: Path) -> list[str]:
    """The names that could be configuration files, in order. Raises `OSError`."""
    about_to_list(directory, "configuration", lambda: [name for name in _visible(directory) if name.endswith(_READ)])
    return _visible(directory)


def _visible(directory: Path) -> list[str]:
    with os.scandir(directory) as entries:
        return sorted(entry.name for entry in entries if not entry.name.startswith(".") and not entry.is_dir())


def hidden_twins(names: Collection[str]) -> set[str]:
    """The names that OpenTofu passes over, because one of these is its `.tofu` twin."""
    return {name.removesuffix(own) + twin for name in names for own, twin in _TWINS.items() if name.endswith(own)}


def _has_opentofu_lock_file(directory: Path) -> bool:
    """The opening comment names the program that keeps the file. Without one, the providers' host tells."""
    try:
        text = (directory / ".terraform.lock.hcl").read_text(encoding="utf-8", errors="replace")
    except OSError:
        return False
    if LOCK_FILE_SIGN in text:
        return True
    if keeper := re.search(r'"(tofu|terraform|walker) init"', text):
        return keeper[1] == "tofu"
    return f'"{OPENTOFU_HOST}/' in text
