"""How a command runs: its log, its share of the machine, and its batches of genes."""
