"""A team's own signatures, which add to the built-in ones, replace them or silence them."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

import platformdirs

from vtrace.library.folders import builtin_folder
from vtrace.library.library import Library, builtin_library
from vtrace.library.loading import load_signature, load_silenced
from vtrace.library.schema import Signature
from vtrace.model.errors import SignatureError

SILENCE_FILE = "silence.toml"


def config_folder() -> Path:
    return platformdirs.user_config_path("vtrace") / "signatures"


def read_library(
    folders: Iterable[str | os.PathLike[str]], problems_of: Callable[[Signature], Iterable[str]]
) -> Library:
    """The built-in signatures, then the config folder's, then each given folder's."""
    given = [Path(folder) for folder in folders]
    for folder in given:
        if not folder.is_dir():
            raise SignatureError(f"{folder}: no such folder of signatures")
    paths = [path for folder in (config_folder(), *given) for path in toml_files(folder)]
    if not paths:
        return builtin_library()
    library = Library(builtin_folder())
    for path in paths:
        if path.name != SILENCE_FILE:
            signature = load_signature(path)
            if problems := "; ".join(dict.fromkeys(problems_of(signature))):
                raise SignatureError(f"{path}: {problems}")
            library.add(signature, path)
    for path in paths:
        if path.name == SILENCE_FILE:
            _silence(library, path)
    return library


def toml_files(folder: Path) -> list[Path]:
    # A Kubernetes ConfigMap repeats its files in hidden folders.
    return sorted(
        path
        for path in folder.rglob("*.toml")
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def _silence(library: Library, path: Path) -> None:
    for name in load_silenced(path):
        if name not in library:
            raise SignatureError(f"{path}: silence: there is no signature {name}")
        library.silence(name)
