"""`python -m tonttu` is the `tonttu` command."""

from tonttu.cli import main

if __name__ == "__main__":
    main()
