"""The rater's page, its HTTP routes, and their startup."""
