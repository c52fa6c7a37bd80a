"""Statistical validation on the project's own simulator: `make verify`. docs/validation.md shows its results."""
