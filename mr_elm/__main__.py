"""`python -m mr_elm` is the `mr-elm` command."""

import sys

from mr_elm.cli import main

sys.exit(main())
