import os

import pytest

from dail_core import code
from dail_core.errors import DailError


def test_code_that_is_edited_in_a_live_process_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(code, "_ROOT", tmp_path)
    monkeypatch.setattr(code, "_read", {})
    (file := tmp_path / "edited_live.py").write_text("rate = 1")
    os.utime(file, (0, 0))
    code.code_digest(["edited_live"])
    file.write_text("rate = 1  # a comment")
    code.check_unchanged()
    file.write_text("rate = 2")
    with pytest.raises(DailError, match="Restart Python"):
        code.check_unchanged()
