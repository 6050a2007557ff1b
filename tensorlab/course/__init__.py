"""The course: its exercises, how they are checked and shown, and lessons as web pages."""
