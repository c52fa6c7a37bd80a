"""Every setting, defined once. Flags, YAML keys and the reference page are made from these fields."""

from dataclasses import Field, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from tltest.errors import InputError
from tltest.values import NONE, convert

TARGET = ("transfer", "test")
FITTING = ("pretrain", *TARGET)
PER_GENE = (*FITTING, "predict")
READING = (*PER_GENE, "kinship")
CHOOSING = (*PER_GENE, "report")
WRITING = (*READING, "simulate", "merge", "report", "run")
COMPUTING = (*READING, "run")
FILESETS = ("bfile", "pfile", "bgen")


def setting(default: Any, commands: tuple[str, ...], text: str, *, decides: bool = True) -> Any:
    """A field that `commands` take. `decides` is false where it has no bearing on the results."""
    return field(default=default, metadata={"commands": commands, "help": text, "decides": decides})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of one command. Values may be given as on the command line: text for a path, a number or a list."""

    bfile: Path | None = setting(None, READING, "Prefix of a PLINK 1 fileset. {chr} stands for each chromosome.")
    pfile: Path | None = setting(None, READING, "Prefix of a PLINK 2 fileset. {chr} stands for each chromosome.")
    bgen: Path | None = setting(None, READING, "A BGEN file. {chr} stands for each chromosome.")
    sample: Path | None = setting(None, READING, "The .sample file that goes with --bgen.")
    chr_set: int | None = setting(None, READING, "The number of autosomes, for a species other than ours.")
    keep: Path | None = setting(None, READING, "Use only the people in this file.")
    remove: Path | None = setting(None, READING, "Leave out the people in this file.")
    extract: Path | None = setting(None, PER_GENE, "Use only the variants whose IDs are in this file.")
    exclude: Path | None = setting(None, PER_GENE, "Leave out the variants whose IDs are in this file.")
    chr: tuple[str, ...] = setting((), PER_GENE, "Only genes on these chromosomes, such as 1-4,22,X.")
    maf: float = setting(0.0, PER_GENE, "Leave out variants with a lower minor allele frequency.")
    mac: int = setting(0, PER_GENE, "Leave out variants with a lower minor allele count. pretrain needs at least 10.")
    geno: float = setting(1.0, PER_GENE, "Leave out variants with a larger share of missing calls.")

    pheno: Path | None = setting(None, FITTING, "Table of traits. Without it, the fileset's own trait is used.")
    pheno_name: tuple[str, ...] = setting((), FITTING, "Trait columns. test takes every column unless some are named.")
    pheno_per_gene: bool = setting(False, FITTING, "Each gene's trait is the column that bears its name.")
    trait_type: Literal["auto", "quantitative", "binary"] = setting("auto", FITTING, "How to read the traits.")
    covar: Path | None = setting(None, FITTING, "Table of covariates.")
    covar_name: tuple[str, ...] = setting((), FITTING, "Covariate columns, such as age,sex,PC1-PC10. Default: all.")
    condition: tuple[str, ...] = setting((), TARGET, "IDs of variants to add as covariates.")
    condition_list: Path | None = setting(None, TARGET, "File of IDs of variants to add as covariates.")
    grm: Path | None = setting(None, TARGET, "Relatives, from tltest kinship, GCTA or KING, or the word none.")

    genes: Path | None = setting(None, FITTING, "Gene annotation or variant sets. With --model, the checkpoint's.")
    window_kb: float = setting(0.0, FITTING, "Margin on both sides of each gene, in kb.")
    gene: tuple[str, ...] = setting((), CHOOSING, "Only these genes. For report, the genes to draw.")
    gene_list: Path | None = setting(None, CHOOSING, "Only the genes named in this file.")
    build: str | None = setting(None, PER_GENE, "The fileset's genome build, such as GRCh37 or hg38, to be checked.")
    match_bim: Path | None = setting(None, ("pretrain",), "Train only on the variants that this .bim also has.")

    sumstats: Path | None = setting(None, ("pretrain",), "GWAS summary statistics. The fileset is their LD reference.")
    sumstats_columns: tuple[str, ...] = setting((), ("pretrain",), "Their columns, such as effect-allele=A1,beta=B.")
    n: int | None = setting(None, ("pretrain",), "People in the GWAS, where --sumstats has no column for that.")

    model: Path | None = setting(None, (*TARGET, "predict"), "A checkpoint from pretrain or transfer.")
    no_overlap: bool = setting(False, TARGET, "Vouch that nobody here was in the source cohort.")

    hidden: tuple[int, ...] = setting((16, 8), FITTING, "Widths of the two hidden layers.")
    lambdas: tuple[float, ...] = setting((0.1, 0.3, 1.0), FITTING, "Penalties to choose from, in units of 1/sqrt(n).")
    no_linear_path: bool = setting(False, FITTING, "Train the paper's plain network, on every variant of every gene.")
    raw_trait: bool = setting(False, FITTING, "Fit models to the trait as it is, not to its ranks. p uses ranks.")
    folds: int = setting(5, FITTING, "Cross-validation folds. pretrain holds one of them out.")
    select_on: Literal["train", "test"] = setting("train", TARGET, "Pick lambda in the training part or the test fold.")
    shrink_to: Literal["source", "zero"] = setting("source", TARGET, "Where the penalty pulls the output weights.")
    permutations: int = setting(0, ("test",), "Permutations to draw in each fold. 0 takes their exact moments.")
    compare: bool = setting(False, TARGET, "Also train the direct model, in the target alone.")
    p_only: bool = setting(False, ("test",), "Skip the paper's test: delta, sigma and p_perm are NA.")

    top: int = setting(5, ("report",), "How many of the strongest genes to draw, where none are named.")

    n_source: int = setting(8000, ("simulate",), "People in the source cohort.")
    n_target: int = setting(1500, ("simulate",), "People in each of the two target cohorts.")
    n_genes: int = setting(12, ("simulate",), "Genes, the paper's five among them.")
    n_variants: int = setting(30, ("simulate",), "Variants in a gene, on average.")
    signal_share: float | None = setting(None, ("simulate",), "Share of genes with signal. Default: the paper's five.")

    out: Path | None = setting(None, WRITING, "Prefix of the output files. For simulate, a folder.", decides=False)
    seed: int = setting(1, (*FITTING, "simulate"), "Seed of the folds and of every random draw.")
    shard: str | None = setting(None, PER_GENE, "I/N: do the Ith of N equal shares of the work, into OUT.shardI.*.")
    threads: int | None = setting(None, COMPUTING, "CPU threads. Default: the job's, or at most 4.", decides=False)
    memory: int | None = setting(None, COMPUTING, "MiB for batches of genes. Default: half the job's.", decides=False)
    device: str = setting("auto", (*PER_GENE, "run"), "Where to train: cpu, cuda, cuda:N or auto.", decides=False)
    force: bool = setting(False, WRITING, "Replace outputs that other inputs or settings made.", decides=False)

    def __post_init__(self) -> None:
        for each in fields(self):
            try:
                object.__setattr__(self, each.name, convert(each, getattr(self, each.name)))
            except ValueError as error:
                raise InputError(f"--{key(each.name)} {error}.") from None
        named = [f"--{name}" for name in FILESETS if getattr(self, name)]
        if len(named) > 1:
            raise InputError(f"{' and '.join(named)} both name the genotypes. Give one of them.")

    def plain(self, command: str, *, deciding: bool = False) -> dict[str, Any]:
        """The command's settings that have a value, fit for YAML and JSON: keys as flags, paths absolute."""
        names = [each.name for each in taken_by(command) if each.metadata["decides"] or not deciding]
        values = {name: getattr(self, name) for name in names if name != "force"}
        return {key(name): _plain(value) for name, value in values.items() if value not in (None, ())}


FIELDS = {each.name: each for each in fields(Settings)}


def taken_by(command: str) -> list[Field[Any]]:
    return [each for each in FIELDS.values() if command in each.metadata["commands"]]


def key(name: str) -> str:
    """A field's name as a flag or a YAML key."""
    return name.replace("_", "-")


def _plain(value: object) -> object:
    if isinstance(value, Path):
        return str(value if value == NONE else value.absolute())
    return list(value) if isinstance(value, tuple) else value
