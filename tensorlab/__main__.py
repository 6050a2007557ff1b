"""`python -m tensorlab` is the `tensorlab` command."""

from tensorlab.shell.cli import main

if __name__ == "__main__":
    main()
