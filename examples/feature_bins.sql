-- Learns the deciles of two features from January to September, saves them, and bins the later
-- flights with them, so that nothing leaks from the test data. Run it from the repository's root.

CREATE VIEW flights AS
SELECT *, scheduled < TIMESTAMP '2013-10-01T00:00:00Z' AS is_training
FROM 'examples/data/flights.parquet'
WHERE dep_delay IS NOT NULL;

-- An edge is the greatest value of a decile. Edges may tie, which leaves a bin empty.
COPY (
    WITH deciles AS (
        SELECT 'distance' AS feature, distance AS value, ntile(10) OVER (ORDER BY distance) AS decile
        FROM flights WHERE is_training
        UNION ALL
        SELECT 'dep_delay', dep_delay, ntile(10) OVER (ORDER BY dep_delay)
        FROM flights WHERE is_training
    )
    SELECT feature, array_agg(edge ORDER BY decile) AS edges
    FROM (SELECT feature, decile, max(value) AS edge FROM deciles WHERE decile < 10 GROUP BY feature, decile)
    GROUP BY feature
) TO 'out/edges.parquet';

-- A job that scores new data needs only this statement. The casts make one byte a row.
COPY (
    SELECT scheduled, carrier, origin, distance, dep_delay,
           bucketize(distance, (SELECT edges FROM 'out/edges.parquet' WHERE feature = 'distance'))::TINYINT
               AS distance_bin,
           bucketize(dep_delay, (SELECT edges FROM 'out/edges.parquet' WHERE feature = 'dep_delay'))::TINYINT
               AS delay_bin
    FROM flights
    WHERE NOT is_training
) TO 'out/features.parquet';

SELECT delay_bin, count(*) AS flights, min(dep_delay) AS least, max(dep_delay) AS most
FROM 'out/features.parquet'
GROUP BY delay_bin
ORDER BY delay_bin;
