import shutil

import pytest

import tltest
from tltest import Settings


@pytest.mark.parametrize(("stem", "warned"), [("reference", True), ("other", False)])
def test_the_sources_iids_under_other_fids_are_warned_of(world, tmp_path, stem, warned):
    fam = (world.folder / "reference.fam").read_text().splitlines()
    for name, iid in (("a", "reference"), ("b", stem)):
        (tmp_path / f"{name}.fam").write_text("".join(f"{name}{line.replace('reference', iid)}\n" for line in fam))
        for suffix in (".bed", ".bim"):
            shutil.copy(world.folder / f"reference{suffix}", tmp_path / f"{name}{suffix}")
    tltest.pretrain(Settings(bfile=tmp_path / "a", genes=world.folder / "genes", gene="NULL", out=tmp_path / "a"))
    tltest.test(Settings(bfile=tmp_path / "b", model=tmp_path / "a.ckpt", grm="none", out=tmp_path / "b"))
    log = (tmp_path / "b.test.log").read_text()
    assert ("500 of the 500 people here have an IID" in log, "No ID here" in log) == (warned, not warned)
