"""Programs: several lines of index notation, from text to a Program and back."""
