-- Bands each flight by its delay, and prices those over three hours late from a tariff table.
-- Run it from the repository's root. It replaces out/claims/, with a folder for each airport.

-- Declared columns turn a mistake in the tariff into an error.
CREATE EXTERNAL TABLE tariff (from_miles INT NOT NULL, euros INT NOT NULL)
STORED AS CSV LOCATION 'examples/data/compensation.csv';

COPY (
    SELECT scheduled, carrier, origin, dest,
           cut(arr_delay, [0, 15, 60, 180],
               ['on time', 'up to 15 min', 'up to 1 hour', 'up to 3 hours', 'over 3 hours']) AS delay,
           where(arr_delay > 180,
                 lookup(distance,
                        (SELECT array_agg(from_miles ORDER BY from_miles) FROM tariff),
                        (SELECT array_agg(euros ORDER BY from_miles) FROM tariff)),
                 0) AS euros_per_passenger
    FROM 'examples/data/flights.parquet'
    WHERE arr_delay IS NOT NULL
) TO 'out/claims/' STORED AS PARQUET PARTITIONED BY (origin);

SELECT origin, count(*) AS flights, sum(euros_per_passenger) AS euros_per_passenger
FROM 'out/claims/'
WHERE delay = 'over 3 hours'
GROUP BY origin
ORDER BY origin;
