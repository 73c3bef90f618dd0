-- How late are New York's flights, and how far do the late ones go?
SELECT cut(arr_delay, [0, 15, 60, 180],
           ['on time', 'up to 15 min', 'up to 1 hour', 'up to 3 hours', 'over 3 hours']) AS delay,
       count(*) AS flights,
       round(100.0 * count(*) / sum(count(*)) OVER (), 1) AS percent,
       round(avg(distance)) AS mean_miles,
       -- Minutes late, weighted by a Hann window that peaks at 2,500 miles.
       round(avg(where(arr_delay > 0, arr_delay * window_at('hann', distance, 5000), 0)), 1) AS weighted_minutes
FROM 'examples/data/flights.parquet'
WHERE arr_delay IS NOT NULL
GROUP BY delay
ORDER BY min(arr_delay);
