from click.testing import CliRunner

from benchmarks.__main__ import main
from benchmarks.table import COLUMNS


def test_a_job_prints_a_command_beside_its_baseline(tmp_path):
    done = CliRunner().invoke(main, ["sparse", "--scale", "0.001", "--keep", str(tmp_path)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    lines = [line.strip("|").split("|") for line in done.output.splitlines() if line.startswith("|")]
    speed, accuracy = (dict(zip(COLUMNS, map(str.strip, line), strict=True)) for line in lines[2:])
    assert speed["Size"].startswith("200 people, 10 genes")
    assert speed["Result"].endswith("times as fast")
    assert float(speed["Peak GB"]) > 0
    assert speed["Met"] == ""
    assert all(0 <= float(r2) <= 1 for r2 in accuracy["Result"].split()[1::2])
    assert len(list(tmp_path.glob("*/source.bed"))) == 1
