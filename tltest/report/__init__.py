"""Figures and the page, from result tables."""
