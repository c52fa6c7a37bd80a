# Usage: Rscript skat.R PREFIX. Writes SKAT's version, the genes that got a p-value, and the seconds, to PREFIX.seconds.
library(SKAT)
path <- function(ending) paste0(commandArgs(trailingOnly = TRUE)[1], ".", ending)
Generate_SSD_SetID(path("bed"), path("bim"), path("fam"), path("setid"), path("ssd"), path("info"))
sets <- Open_SSD(path("ssd"), path("info"))
null <- SKAT_Null_Model(y ~ ., out_type = "C", data = read.delim(path("people")))
seconds <- system.time(found <- SKAT.SSD.All(sets, null, weights.beta = c(.5, .5)))[["elapsed"]]
Close_SSD()
cat(format(packageVersion("SKAT")), sum(!is.na(found$results$P.value)), seconds, "\n", file = path("seconds"))
