"""Move notation and game records. Nothing here needs JAX."""

import warnings

# One of sgfmill's docstrings has a stray backslash, of which Python warns as it compiles the file.
warnings.filterwarnings("ignore", "invalid escape sequence", module=".*sgfmill")
