"""The data folder of a root module, and the workspace that is selected in it."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from walker.diagnostics import Code
from walker.file_stamps import about_to_read

DEFAULT_WORKSPACE = "default"
PROJECT_FILE = ".terraform-project.hcl"
_NAME = re.compile(r"[A-Za-z0-9_.~$&+:=@-]+")


def data_directory(directory: Path, environ: Mapping[str, str]) -> Path:
    return directory / (environ.get("TF_DATA_DIR") or ".terraform")


def check_workspace_name(name: str) -> None:
    """A name becomes part of paths and URLs, so it must be one plain step of either."""
    if not _NAME.fullmatch(name) or name in (".", ".."):
        detail = f"{name!r} cannot be part of a path or a URL. Use letters, digits, dashes and underscores."
        raise Code.WORKSPACE.failure("Invalid workspace name", detail)


def selected_workspace(directory: Path, environ: Mapping[str, str]) -> str:
    name = environ.get("TF_WORKSPACE")
    if not name:
        path = data_directory(directory, environ) / "environment"
        about_to_read(path)
        try:
            name = path.read_text(encoding="utf-8", errors="replace").strip() or DEFAULT_WORKSPACE
        except (FileNotFoundError, NotADirectoryError):
            return DEFAULT_WORKSPACE
        except OSError as problem:
            raise Code.SYSTEM.failure("Cannot read the selected workspace", f"{path}: {problem.strerror}.") from None
    check_workspace_name(name)
    return name


def select_workspace(directory: Path, name: str, environ: Mapping[str, str] = {}) -> None:
    check_workspace_name(name)
    path = data_directory(directory, environ) / "environment"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(name, encoding="utf-8")
    except OSError as problem:
        raise Code.SYSTEM.failure("Cannot select the workspace", f"{path}: {problem.strerror}.") from None


def repository_of(folder: Path) -> Path | None:
    """The top of the Git work tree that holds a folder."""
    return next((above for above in (folder, *folder.parents) if os.path.lexists(above / ".git")), None)
