"""`python -m thalweg` is the command."""

import sys

from thalweg._cli import main

if __name__ == "__main__":
    sys.exit(main())
