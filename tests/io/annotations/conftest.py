import json

import pytest

from mmvqa.io.annotations import read_annotations


@pytest.fixture
def read(tmp_path):
    """Save text, bytes or a JSON value, and read it as annotations."""

    def save_and_read(content, **settings):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path = tmp_path / "qa.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_annotations(path, **settings)

    return save_and_read
