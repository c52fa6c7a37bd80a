"""A whole study: pretrain in the source, then transfer, test and predict in each target."""

import logging
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from tltest.engine.ledger import as_study
from tltest.engine.logs import Log
from tltest.engine.resources import limit_threads, thread_count
from tltest.steps.kinship import kinship
from tltest.steps.predict import predict
from tltest.steps.preflight import check_study
from tltest.steps.pretrain import pretrain
from tltest.steps.test import test
from tltest.steps.transfer import transfer
from tltest.study import Member, Study, read_study

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Results:
    """One cohort's tables, and the prefix of its files. The source has no `transfer`."""

    out: Path
    test: pd.DataFrame
    transfer: pd.DataFrame | None = None


def run(study: Path | str, configs: Iterable[Path | str] = (), **flags: Any) -> dict[str, Results]:
    """Each tested cohort's results by its name. `flags` may be out, force, threads, memory and device."""
    plan = read_study(Path(study), [Path(config) for config in configs], flags)
    with closing(Log(Path(f"{plan.settings.out}.run.log"))) as book, limit_threads(thread_count(plan.settings.threads)):
        check_study(plan)
        if not book.holds(plan.plain()):
            book.begin("run", plan.plain())
        with book.recording(), as_study():
            results = _run_source(plan) | {target.name: _run_target(target, plan.model) for target in plan.targets}
            # Outputs about the study as a whole, such as a report, are made here from each `Results.out`.
    return results


def _run_source(plan: Study) -> dict[str, Results]:
    source = plan.source
    if source is None:
        return {}
    log.info("== %s (source)", source.name)
    pretrain(source.settings("pretrain"))
    if not source.settings("test").compare:
        return {}
    return {source.name: Results(source.out, test(source.settings("test", compare=False)))}


def _run_target(target: Member, model: Path) -> Results:
    log.info("== %s (target)", target.name)
    grm = target.settings("test").grm
    if grm is None:
        kinship(target.settings("kinship"))
        grm = Path(f"{target.out}.kin0")
    transferred = transfer(target.settings("transfer", model=model, grm=grm))
    tested = test(target.settings("test", model=model, grm=grm))
    predict(target.settings("predict", model=Path(f"{target.out}.transfer.ckpt")))
    return Results(target.out, tested, transferred)
