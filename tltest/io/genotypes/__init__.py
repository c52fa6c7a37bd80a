"""Genotypes from bed, pgen, BGEN or a pandas-plink array, behind one interface."""

from tltest.io.genotypes.array import from_pandas_plink
from tltest.io.genotypes.bim import read_bim
from tltest.io.genotypes.filesets import fileset_paths, open_genotypes
from tltest.io.genotypes.interface import Genotypes

__all__ = ["Genotypes", "fileset_paths", "from_pandas_plink", "open_genotypes", "read_bim"]
