"""People, traits and covariates lined up; a gene's variants; alleles matched between cohorts."""
