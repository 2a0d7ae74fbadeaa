"""`python -m ordeal`: hand over to the command line, which is a package of its own."""

import sys
from importlib.util import find_spec

if __name__ == "__main__":
    # Under another name this is a vendored copy, and any ordeal_cli would run some other ordeal.
    if __package__ != "ordeal" or find_spec("ordeal_cli") is None:
        sys.stderr.write("The command line (the ordeal_cli package) is absent from this copy.\n")
        sys.exit(2)
    from ordeal_cli.main import main

    sys.exit(main())
