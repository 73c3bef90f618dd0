"""Where binfuse and DuckDB differ on purpose, and what binfuse may refuse.

| Difference | How the queries avoid it |
|---|---|
| `/` on integers truncates here, and not in DuckDB. | Only doubles are divided. |
| Nulls sort as the greatest here, and last in DuckDB. | Every sort key places its nulls. |
| `0.5` alone is a double here, and a decimal in DuckDB. | DuckDB gets a cast. |
| A NaN with a minus sign is least here. | Doubles are subtracted, and not negated. |
| Sums of doubles round by their order. | Doubles are exact in binary; means are rounded. |
| Means and quotients of decimals are doubles in DuckDB. | There are none. |
| A cast to an integer truncates here, and rounds in DuckDB. | Casts of numbers only widen. |
| Timestamps have another spelling as text. | Only integers are cast to text. |
| Results have other widths, and so overflow elsewhere. | Numbers are small; values compare. |
| A date plus an interval is a date here, a time in DuckDB. | It is cast to a date. |
| In HAVING, DuckDB lets an alias hide a column in a computed key. | Such keys are qualified. |
| DuckDB takes `k` and `t.k` for two keys of a ROLLUP. | They do not: 2 in 50,000 differ so. |
| Columns of one result need distinct names here. | Each has an alias. |
| A partition key is text here unless it is declared. | Numeric keys are declared. |
"""

import re

# These avoid lambdas, in which DuckDB allows no subquery.
MACROS = """
CREATE MACRO searchsorted(e, x, side) AS CASE
    WHEN e IS NULL OR x IS NULL THEN NULL
    WHEN side = 'left' THEN list_position(list_sort(list_append(e, x)), x) - 1
    ELSE len(e) + 1 - list_position(list_reverse_sort(list_append(e, x)), x) END;
CREATE MACRO bucketize(x, e, closed) AS searchsorted(e, x, if(closed = 'left', 'right', 'left'));
CREATE MACRO unless_nan(x) AS if(CAST(x AS VARCHAR) IN ('nan', '-nan'), NULL, x);
CREATE MACRO lookup(x, starts, items) AS items[searchsorted(starts, unless_nan(x), 'right')];
CREATE MACRO cut(x, e, labels, closed) AS CASE
    WHEN len(labels) > len(e) THEN labels[bucketize(unless_nan(x), e, closed) + 1]
    WHEN x BETWEEN e[1] AND e[-1]
        THEN labels[greatest(1, least(len(labels), bucketize(x, e, closed)))] END;
"""

# In DuckDB 2.0.1 a semi join on BETWEEN can give the lists of other rows, or never end.
NO_RANGE_JOINS = "SET nested_loop_join_threshold = 1e9; SET merge_join_threshold = 1e9"

# Errors that tell a user plainly what is not supported. Any other error is a failure.
REFUSALS = (
    r"can not be used as a sliding accumulator",
    r"SUM\(DISTINCT\) over sliding window frames is only supported",
    r"a subquery cannot refer to the outer query",
    r"one that reads both sides of an outer join",
    r"Syntax error: Expected: \), found: (UNION|EXCEPT|INTERSECT)",
)


def is_refusal(error):
    return isinstance(error, ValueError) and any(re.search(each, str(error)) for each in REFUSALS)
