"""Gene-based association tests that borrow power from a large source cohort."""

__version__ = "0.1.0"
