"""`python -m ordeal`: hand over to the command line, which is a package of its own."""

import sys

if __name__ == "__main__":
    try:
        from ordeal_cli.main import main
    except ModuleNotFoundError as error:
        if error.name != "ordeal_cli":
            raise
        sys.stderr.write("The command line (the ordeal_cli package) is absent from this copy.\n")
        sys.exit(2)
    sys.exit(main())
