"""Signature files to validated signatures."""

import tomllib
from pathlib import Path

from pydantic import ValidationError

from vtrace.library.schema import Signature
from vtrace.model.errors import SignatureError


def builtin_folder() -> Path:
    package = Path(__file__).parent.parent
    shipped = package / "signatures"
    return shipped if shipped.is_dir() else package.parent.parent / "signatures"


def load_signature(path: Path) -> Signature:
    try:
        return Signature.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, problem['loc'])) or 'signature'}: "
            + problem["msg"].removeprefix("Value error, ")
            for problem in error.errors()
        )
        raise SignatureError(f"{path}: {'; '.join(problems)}") from error
    except (OSError, ValueError) as error:
        raise SignatureError(f"{path}: {error}") from error
