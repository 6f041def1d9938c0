import sys

from kerasnmt.cli import main

sys.exit(main())
