"""`python -m attestmem`."""

from attestmem.cli import main

main()
