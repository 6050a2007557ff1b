"""The site on which tensorlab itself runs, in the visitor's browser."""
