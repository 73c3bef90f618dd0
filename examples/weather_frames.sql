-- Cuts each station's hourly temperatures into frames of one day, removes each frame's mean, and
-- tapers it with a Hann window, ready for a Fourier transform. Run it from the repository's root.

COPY (
    WITH hours AS (
        SELECT origin AS station, date_trunc('day', observed) AS day, observed, temp
        FROM 'examples/data/weather.parquet'
        WHERE temp IS NOT NULL
    ), tapered AS (
        SELECT station, day, observed,
               (temp - avg(temp) OVER (PARTITION BY station, day))
                   * window_weight('hann_periodic') OVER (PARTITION BY station, day ORDER BY observed) AS sample
        FROM hours
    )
    SELECT station, day, array_agg(sample ORDER BY observed) AS samples
    FROM tapered
    GROUP BY station, day
    -- The window spans the rows that there are, so a day with a gap would be stretched.
    HAVING count(*) = 24
) TO 'out/frames/' STORED AS PARQUET PARTITIONED BY (station);

SELECT station, count(*) / 24 AS frames, round(sqrt(avg(sample * sample)), 3) AS rms_degrees
FROM (SELECT station, unnest(samples) AS sample FROM 'out/frames/')
GROUP BY station
ORDER BY station;
