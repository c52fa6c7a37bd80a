"""`python -m tltest`."""

from tltest.cli import main

main()
