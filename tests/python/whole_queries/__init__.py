"""Seeded whole queries, compared with DuckDB.

From tests/python, `python -m whole_queries --seed 1 --count 1000` runs them. `cases` makes tables
and statements without running any, and `dialect` lists where the two engines differ on purpose.
"""
