"""What there is to draw of an operation, whatever draws it: the browser or matplotlib."""
