"""From a Job to source code. Nothing here compiles it, and only plain Python is run here."""
