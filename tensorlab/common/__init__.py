"""What every other folder needs: errors, phrases and safe files."""
