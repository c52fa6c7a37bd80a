"""Null models, tests and adjustment. Arrays in, arrays out."""
