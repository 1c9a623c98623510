import os
import shutil
import subprocess
import sys
from pathlib import Path

import riskhull

PROGRAM = """
import numba
from riskhull.numerics import eigen
print(numba.config.CACHE_DIR)
"""


def test_numba_cache_falls_back_to_temporary_directory(tmp_path):
    """Regular files occupy numba's cache paths, which blocks writes even for root."""
    package = tmp_path / "riskhull"
    shutil.copytree(Path(riskhull.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    for directory in [package, *(path for path in package.rglob("*") if path.is_dir())]:
        (directory / "__pycache__").touch()
    (tmp_path / "home").touch()
    environment = {"PATH": os.defpath, "HOME": tmp_path / "home", "TMPDIR": tmp_path}
    output = subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=tmp_path, env=environment)
    assert Path(output.decode().strip()).parent == tmp_path
