"""Where the networks' files are."""

import hashlib
from pathlib import Path

from kosim.errors import ModelError

SHIPPED = Path(__file__).parents[1] / "data"


def weights_hash(path: Path, setting: str) -> str:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()[:16]
    except OSError as error:
        mend = "install KoSim again" if path.parent == SHIPPED else f"check {setting}"
        raise ModelError(f"cannot read the weights {path}: {error.strerror}; {mend}") from error
