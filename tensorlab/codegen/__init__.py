"""From a Job to source code. Nothing here compiles or runs it."""
