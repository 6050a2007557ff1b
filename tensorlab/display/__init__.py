"""Those facts as terminal text, HTML and figures."""
