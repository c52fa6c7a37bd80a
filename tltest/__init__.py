"""Gene-based association tests that borrow power from a large source cohort.

Each command is a function of the same name, loaded on first use so that importing the package is quick:

    table = tltest.test(tltest.Settings(bfile="sage", model="ukb.ckpt", pheno="sage.pheno", out="sage"))
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tltest.errors import InputError
from tltest.settings import Settings

if TYPE_CHECKING:
    from tltest.io.outputs import read_results
    from tltest.steps.inspect import inspect
    from tltest.steps.kinship import kinship
    from tltest.steps.merge import merge
    from tltest.steps.predict import predict
    from tltest.steps.pretrain import pretrain
    from tltest.steps.report import report
    from tltest.steps.run import run
    from tltest.steps.simulate import simulate
    from tltest.steps.test import test
    from tltest.steps.transfer import transfer

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "Settings",
    "inspect",
    "kinship",
    "merge",
    "predict",
    "pretrain",
    "read_results",
    "report",
    "run",
    "simulate",
    "test",
    "transfer",
]

# A subpackage's first import binds its name here. Let that happen now, so that the name stays free for the function.
import_module("tltest.report")
del globals()["report"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'tltest' has no attribute {name!r}")
    return getattr(import_module("tltest.io.outputs" if name == "read_results" else f"tltest.steps.{name}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
