import os
import shutil
import subprocess
import sys
import zipfile

from tests.support import ROOT


def test_a_wheel_built_from_the_sdist_imports_and_classifies_outside_the_checkout(tmp_path):
    leave = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "__pycache__")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=leave)
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        shipped = set(wheel.namelist())
    wanted = {
        str(path.relative_to(source)) for path in source.glob("nbstore/**/*") if path.is_file()
    }
    wanted |= {f"nbstore/{path.relative_to(source)}" for path in source.glob("migrations/**/*.py")}
    assert wanted <= shipped

    code = (
        "import nbstore.migrations, sys; from nbstore.cli import run;"
        "print(nbstore.migrations.__file__, flush=True);"
        "run(['import', sys.argv[1] + '/mail']); run(['classify', sys.argv[1] + '/new'])"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", code, ROOT / "scripts/sample"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        text=True,
    )
    assert output.startswith(str(tmp_path / "site")) and "offer.eml: spam" in output
