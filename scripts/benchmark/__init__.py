"""Times the app against its yardsticks, in turns within one run."""

import train  # noqa: F401  (It sets the environment that MindSpore must load with.)
