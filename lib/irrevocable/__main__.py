"""`python -m irrevocable`."""

from irrevocable.cli import main

raise SystemExit(main())
