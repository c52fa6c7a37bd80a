"""The per-gene model: its linear path, its network, their training, and the output-layer refit."""
