import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real imagery, which is not part of the repository."""
    if not os.environ.get("KOSIM_DATA"):
        pytest.skip("set KOSIM_DATA to the folder of real imagery")
    folder = Path(os.environ["KOSIM_DATA"])
    assert folder.is_dir(), f"KOSIM_DATA is {folder}, which is not a folder"
    return folder
