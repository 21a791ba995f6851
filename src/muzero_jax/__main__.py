from muzero_jax.cli import main

raise SystemExit(main())
