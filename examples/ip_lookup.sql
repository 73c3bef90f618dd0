-- Finds the site of each request from a table of address ranges. An address in no range gets null,
-- and ranges that overlap are an error. Run it from the repository's root.

-- Addresses have to be numbers: as text, '192.0.2.9' would come after '192.0.2.63'.
CREATE VIEW ranges AS
SELECT ((lo[1] * 256 + lo[2]) * 256 + lo[3]) * 256 + lo[4] AS lo,
       ((hi[1] * 256 + hi[2]) * 256 + hi[3]) * 256 + hi[4] AS hi,
       site
FROM (SELECT string_to_array(first, '.')::BIGINT[] AS lo, string_to_array(last, '.')::BIGINT[] AS hi, site
      FROM 'examples/data/ip_ranges.csv');

CREATE VIEW requests AS
SELECT client, path, bytes, ((ip[1] * 256 + ip[2]) * 256 + ip[3]) * 256 + ip[4] AS address
FROM (SELECT *, string_to_array(client, '.')::BIGINT[] AS ip FROM 'examples/data/requests.json');

COPY (
    SELECT client, path, bytes,
           lookup(address,
                  (SELECT array_agg(lo ORDER BY lo) FROM ranges),
                  (SELECT array_agg(site ORDER BY lo) FROM ranges),
                  (SELECT array_agg(hi ORDER BY lo) FROM ranges), 'both') AS site
    FROM requests
) TO 'out/requests.parquet';

SELECT client, site FROM 'out/requests.parquet' ORDER BY client;
