"""The view model: what there is to show. The terminal, HTML and figures only print it."""
