import sys

from eagle_rag.cli import main

sys.exit(main())
