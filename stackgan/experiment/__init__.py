"""`python -m stackgan experiment`: several regularisers, each trained with several seeds."""
