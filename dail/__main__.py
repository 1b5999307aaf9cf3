from dail.cli import main

raise SystemExit(main())
