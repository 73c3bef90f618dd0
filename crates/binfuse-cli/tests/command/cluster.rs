//! A scheduler and two executors, as processes on loopback. The Python tests add faults and random
//! queries.

use std::fs::{self, File};
use std::net::TcpStream;

use crate::examples;
use crate::place::{Outcome, Place, Running, wait_until};
use crate::writing::{FAILING, copy, rows, total};

const FLIGHTS: &str = "'examples/data/flights.parquet'";

pub struct Cluster<'a> {
    place: &'a Place,
    url: String,
    executors: Vec<Running>,
    scheduler: Running,
}

/// Starts a server, and gives the first line that it logs.
fn serve(place: &Place, log: &str, arguments: &[&str]) -> (Running, String) {
    let mut command = place.command();
    command.args(arguments).args(["--bind-port", "0"]);
    let server = Running::start(command.stderr(File::create(place.path(log)).unwrap()));
    wait_until(|| place.read(log).contains('\n'));
    (server, place.read(log).lines().next().unwrap().to_owned())
}

impl<'a> Cluster<'a> {
    pub fn start(place: &'a Place, scheduler_flags: &[&str]) -> Self {
        let arguments = [&["scheduler"], scheduler_flags].concat();
        let (scheduler, greeting) = serve(place, "scheduler.log", &arguments);
        let port = greeting.strip_prefix("The scheduler listens on df://127.0.0.1:");
        let port = port.unwrap_or_else(|| panic!("{greeting}"));
        let executors = ["first", "second"].map(|name| {
            let arguments = format!(
                "executor --scheduler-port {port} --bind-grpc-port 0 --vcores 1 --work-dir {name} \
                 --executor-heartbeat-interval-seconds 1 --log-level-setting info"
            );
            let log = format!("{name}.log");
            let executor = serve(place, &log, &Vec::from_iter(arguments.split(' '))).0;
            wait_until(|| place.read(&log).contains("registration succeed"));
            executor
        });
        Self {
            place,
            url: format!("df://127.0.0.1:{port}"),
            executors: executors.into(),
            scheduler,
        }
    }

    pub fn run(&self, script: &str) -> Outcome {
        self.place.run_with(&["--cluster", &self.url], script)
    }

    #[track_caller]
    fn gives_the_local_answer(&self, script: &str) {
        let expected = self.place.run(script).rows();
        assert!(expected.lines().count() > 1, "{script}");
        assert_eq!(self.run(script).rows(), expected, "{script}");
    }
}

#[test]
fn queries_give_the_local_answer() {
    let place = Place::new();
    let cluster = Cluster::start(&place, &[]);
    let files = (0..3).map(|n| format!("COPY ({}) TO 'in/{n}.parquet';", rows(100 << n)));
    place.run(&files.collect::<String>()).rows();
    let queries = [
        // Every function, several outputs of one program, a ladder and a narrow index.
        "SELECT x, searchsorted([5, 1], x, 'right', NULL, true)::TINYINT AS a, bucketize(x, [1.5]) AS b,
                cut(x, [2, 9], ['lo', NULL, 'hi']) AS c, interp(x, [0, 9], [1, 2]) AS d,
                lookup(x, [1, 5], [10, 20]) AS e, lookup(x, [1, 5], ['a', 'b']) AS f,
                where(x <> 0, 8 / x, 0) AS g, window_at('kaiser', x, 100, 8.6) AS h,
                CASE WHEN x < 1 THEN 0.5 WHEN x < 3 THEN 1.5 WHEN x < 7 THEN 2.5 END AS i,
                arrow_typeof(bucketize(x, [1])::SMALLINT) AS j
         FROM 'in/0.parquet' ORDER BY x",
        "SELECT x, window_weight('hann') OVER (PARTITION BY part ORDER BY x) AS w FROM 'in/0.parquet' ORDER BY x",
        "SELECT count(*) AS n FROM 'in/[01].parquet'",
        "SELECT x, weight FROM 'in/0.parquet' JOIN window_series('hann', 8) ON i = x ORDER BY x",
        "SELECT * FROM window_series('hann', 5)",
        "CREATE OR REPLACE TABLE tiers AS SELECT part, array_agg(x ORDER BY x) AS edges FROM 'in/0.parquet' GROUP BY part;
         SELECT part, sum(searchsorted(edges, x)) AS s FROM 'in/' JOIN tiers USING (part) GROUP BY part ORDER BY part",
        "SELECT sum(x + (SELECT min(x) FROM 'in/' WHERE x > (SELECT avg(x) FROM 'in/'))) FROM 'in/'
         WHERE x NOT IN (SELECT x FROM 'in/0.parquet') AND (SELECT x FROM 'in/' WHERE x < 0) IS NULL",
        "SELECT x FROM 'in/' ORDER BY bucketize(x, [50]), x LIMIT 5",
        // Ballista alone gives these extra rows.
        "CREATE OR REPLACE TABLE few AS VALUES (1), (250), (5000); SELECT * FROM few LIMIT 1",
        "SELECT column1, count(*), count(x) FROM few LEFT JOIN 'in/' ON x > column1 GROUP BY 1 ORDER BY 1",
        "SELECT * FROM few WHERE NOT EXISTS (SELECT 1 FROM 'in/' WHERE x > column1)",
        "SELECT table_name FROM information_schema.tables WHERE table_name = 'tiers'",
    ];
    for fuse in [true, false] {
        cluster
            .gives_the_local_answer(&format!("SET binfuse.fuse = {fuse}; {}", queries.join(";")));
        let explain = format!(
            "SET binfuse.fuse = {fuse}; EXPLAIN FORMAT indent SELECT bucketize(x, [1]) FROM 'in/'"
        );
        assert_eq!(cluster.run(&explain).rows().contains("fused("), fuse);
    }
    for log in ["first.log", "second.log"] {
        assert!(place.read(log).contains("Finished task"));
    }
    wait_until(|| place.files("first").is_empty() && place.files("second").is_empty());

    let target = ("out/", "STORED AS ARROW PARTITIONED BY (part)");
    cluster.gives_the_local_answer(&(copy(&rows(10), target) + &total(target)));
    let before = place.contents("out");
    cluster
        .run(&copy(FAILING, target))
        .fails_with(&["on the cluster", "Divide by zero"]);
    assert_eq!(place.contents("out"), before);
}

#[test]
fn what_ballista_would_drop_is_restored_or_refused() {
    let place = Place::new();
    let cluster = Cluster::start(&place, &[]);
    let gzip = "OPTIONS ('format.compression' 'gzip')";
    for format in ["csv", "json"] {
        let (name, options) = (
            format!("in.{format}.gz"),
            format!("STORED AS {format} {gzip}"),
        );
        cluster.gives_the_local_answer(&format!(
            "SET datafusion.optimizer.repartition_file_min_size = 1;
             COPY ({}) TO '{name}' {options};
             SELECT part, sum(x) FROM '{name}' GROUP BY part ORDER BY part",
            rows(100)
        ));
    }
    cluster.gives_the_local_answer(
        "SELECT lag(x) OVER (ORDER BY x) AS a, lag(x) OVER (ORDER BY x DESC) AS b,
                nth_value(x, 2) OVER (ORDER BY x DESC) AS c,
                last_value(nullif(part, 0)) IGNORE NULLS OVER (ORDER BY x) AS d
         FROM 'in.csv.gz' ORDER BY x",
    );
    cluster.gives_the_local_answer(
        "SELECT x, sum(x) OVER (ORDER BY x) AS a, array_to_string(array_agg(x) OVER (ORDER BY x DESC), ' ') AS b,
                string_agg(x::TEXT, ' ') OVER (ORDER BY x DESC) AS c
         FROM 'in.csv.gz' ORDER BY x",
    );
    cluster.gives_the_local_answer(
        "COPY (SELECT value AS x, nullif(value % 3, 1) AS k, 'a' || chr(10) || '7,b' AS note FROM range(9))
         TO 'keys/' STORED AS CSV PARTITIONED BY (k);
         CREATE TABLE m AS SELECT * FROM 'keys/'; SELECT *, k IS NULL FROM m ORDER BY x",
    );
    cluster.gives_the_local_answer(
        "COPY (SELECT * FROM 'in.csv.gz' WHERE x < 0) TO 'none/' STORED AS PARQUET;
         SELECT count(x) FROM 'none/'",
    );
    cluster.gives_the_local_answer(
        "SET datafusion.execution.time_zone = 'Asia/Tokyo';
         SELECT date_part('hour', to_timestamp(value)) FROM range(2)",
    );
    cluster.gives_the_local_answer(
        "SELECT count(*) FROM range(DATE '2024-01-01', DATE '2024-02-01', INTERVAL '1 day');
         SELECT count(*) FROM range(0);
         SELECT value, rank() OVER (PARTITION BY value) FROM range(5, 0, -1) ORDER BY value DESC",
    );
    fs::copy(place.path("in.csv.gz"), place.path("in.dat")).unwrap();
    place.write("bars.csv", "x|1|2|");
    place.write("sheet.csv", "Tarif\nKg;Tag\n1,5;31.01.2024\n2;03.04.2024\n");
    place.write(
        "late.csv",
        "x,y\n".to_owned() + &"1,2\n".repeat(300_000) + "0.5,2\n",
    );
    let external = |file, options| {
        format!(
            "CREATE EXTERNAL TABLE t STORED AS CSV LOCATION '{file}' {options}; SELECT * FROM t ORDER BY 1"
        )
    };
    cluster.gives_the_local_answer(&external("in.dat", gzip));
    cluster.gives_the_local_answer(&external("bars.csv", "OPTIONS ('format.terminator' '|')"));
    cluster.gives_the_local_answer("SELECT kg, tag FROM 'sheet.csv' ORDER BY kg");
    cluster.gives_the_local_answer("SELECT sum(x) FROM 'late.csv'");
    let piped = format!(
        "printf 'x\\n1\\n' | \"$BINFUSE\" --cluster {} -q -c \"SELECT * FROM '/dev/stdin'\"",
        cluster.url
    );
    (place.run_shell(&piped)).fails_with(&["a cluster cannot read the pipe /dev/stdin"]);
    let refused = [
        (
            "SELECT sum(x) FILTER (WHERE x > 3) OVER () FROM 'in.csv.gz'".to_owned(),
            "FILTER on a window",
        ),
        (
            "SELECT * FROM 'in.csv.gz' LIMIT 4294967297".to_owned(),
            "below 2^32",
        ),
    ];
    for (script, cause) in refused {
        cluster.run(&script).fails_with(&[cause]);
    }
}

#[test]
fn every_branch_of_a_union_gives_its_rows() {
    let place = Place::new();
    let cluster = Cluster::start(&place, &[]);
    let query = "SELECT DISTINCT origin FROM 'examples/data/weather.parquet' UNION ALL SELECT 'X'";
    let rows = cluster.run(query).rows();
    let mut rows = Vec::from_iter(rows.lines().skip(1));
    rows.sort_unstable();
    assert_eq!(rows, ["EWR", "JFK", "LGA", "X"]);
    cluster.gives_the_local_answer(
        "SELECT count(*), sum(value) FROM (
           SELECT * FROM range(5) UNION ALL SELECT 7 UNION ALL SELECT max(value) FROM range(9)
           UNION ALL SELECT * FROM range(3))",
    );
}

#[test]
fn every_task_sees_the_same_shared_side_of_a_join() {
    let place = Place::new();
    let cluster = Cluster::start(&place, &[]);
    let files = (0..3).map(|n| format!("COPY ({}) TO 'in/{n}.parquet';", rows(10)));
    place.run(&files.collect::<String>()).rows();
    let query = "SELECT count(DISTINCT r) AS n, count(x) AS m
                 FROM (SELECT random() AS r FROM range(2)), 'in/'";
    assert_eq!(cluster.run(query).rows(), "n,m\n2,60\n");
}

#[test]
fn executors_have_the_sessions_remedies() {
    let place = Place::new();
    let cluster = Cluster::start(&place, &[]);
    for query in [
        "SELECT sum(value + 9000000000000000000) FROM range(9) GROUP BY value % 2",
        "SELECT value::INT * 100000::INT FROM range(99999, 100001)",
    ] {
        let local = place.run(query).stderr;
        let cause = local
            .lines()
            .next()
            .unwrap()
            .strip_prefix("Error: ")
            .unwrap();
        cluster.run(query).fails_with(&["on the cluster", cause]);
    }
    cluster.gives_the_local_answer(
        "SELECT sum(CASE WHEN value = 1 THEN 'NaN'::DOUBLE ELSE 0.5 END)
                OVER (ORDER BY value ROWS 1 PRECEDING) AS s FROM range(5) ORDER BY value",
    );
    let null_peers = "
        SET datafusion.execution.batch_size = 2;
        CREATE TABLE t AS SELECT nullif(value % 3, 0) AS k FROM range(30);
        SELECT DISTINCT k, count(*) OVER w AS n, nth_value(7, 10) OVER w AS tenth FROM t
        WINDOW w AS (ORDER BY k RANGE BETWEEN 1 PRECEDING AND 1 PRECEDING) ORDER BY k";
    for outcome in [place.run(null_peers), cluster.run(null_peers)] {
        assert_eq!(outcome.rows(), "k,n,tenth\n1,0,\n2,10,7\n,10,7\n");
    }
}

#[test]
fn a_distinct_aggregate_keeps_its_order() {
    let place = Place::new();
    let cluster = Cluster::start(&place, &[]);
    place
        .run(&format!("COPY ({}) TO 'in.parquet'", rows(100)))
        .rows();
    for input in [
        "'in.parquet'",
        "(SELECT part FROM 'in.parquet' ORDER BY part LIMIT 90)",
    ] {
        cluster.gives_the_local_answer(&format!(
            "SELECT array_agg(DISTINCT part ORDER BY part DESC)::TEXT AS parts FROM {input}"
        ));
    }
}

#[test]
fn a_window_finds_its_input_in_the_planned_order() {
    let place = Place::new();
    let cluster = Cluster::start(&place, &[]);
    place
        .run(&format!("COPY ({}) TO 'in.parquet'", rows(100)))
        .rows();
    cluster.gives_the_local_answer(
        "SELECT x, dense_rank() OVER (ORDER BY abs(bucketize(x, [0, 1, 3]))) AS r
         FROM 'in.parquet' ORDER BY x",
    );
    cluster.gives_the_local_answer(
        "SET datafusion.execution.batch_size = 2;
         SELECT n, s, row_number() OVER (PARTITION BY n, s) AS r FROM (
           SELECT DISTINCT count(*) AS n, sum(max(x * 0.5::DOUBLE))
             OVER (ORDER BY count(*) RANGE BETWEEN 1 PRECEDING AND UNBOUNDED FOLLOWING) AS s
           FROM 'in.parquet' GROUP BY part)
         ORDER BY n",
    );
}

#[test]
fn a_deep_expression_is_carried() {
    let place = Place::new();
    let deep = "value".to_owned() + &"::DOUBLE::BIGINT".repeat(60);
    Cluster::start(&place, &[])
        .gives_the_local_answer(&format!("SELECT {deep} AS x FROM range(9) ORDER BY value"));
}

#[test]
fn the_examples_run() {
    let place = Place::new();
    let cluster = Cluster::start(&place, &[]);
    for (name, expected) in examples::JOBS {
        assert_eq!(
            examples::run(&place, &["--cluster", &cluster.url], name),
            expected
        );
    }
}

#[test]
fn executors_obey_the_device() {
    let place = Place::new();
    let cluster = Cluster::start(&place, &[]);
    let query = format!("SELECT sum(searchsorted([0, 15, 60], arr_delay)) AS s FROM {FLIGHTS}");
    let causes = ["on the cluster", "cannot use the device cuda:99"];
    cluster
        .run(&format!("SET binfuse.device = 'cuda:99'; {query}"))
        .fails_with(&causes);
    let options = ["--cluster", &cluster.url, "--device", "cuda:99"];
    place.run_with(&options, &query).fails_with(&causes);
    #[cfg(feature = "wgpu")]
    {
        let on_gpu = |query| format!("SET binfuse.device = 'wgpu'; {query}");
        let plan = cluster.run(&on_gpu(format!("EXPLAIN {query}"))).rows();
        assert!(plan.contains("GpuExec"), "{plan}");
        cluster.gives_the_local_answer(&on_gpu(query));
    }
}

const RANGES: &str = "
    COPY (SELECT value * 10 AS lo, value * 10 + 6 AS hi, 'c' || (value % 200) AS country FROM range(400000))
    TO 'ranges.parquet';
    COPY (SELECT value * 83 AS ip FROM range(50000)) TO 'log.parquet';";

const LOOKUP: &str = "
    SELECT count(*) AS n FROM 'log.parquet'
    WHERE lookup(ip, (SELECT array_agg(lo ORDER BY lo) FROM 'ranges.parquet'),
                     (SELECT array_agg(country ORDER BY lo) FROM 'ranges.parquet'),
                     (SELECT array_agg(hi ORDER BY lo) FROM 'ranges.parquet'), 'both')
          IS NOT DISTINCT FROM CASE WHEN ip % 10 <= 6 AND ip < 4000000 THEN 'c' || (ip / 10 % 200) END";

#[test]
fn subqueries_carry_400_000_ranges() {
    let place = Place::new();
    place.run(RANGES).rows();
    assert_eq!(Cluster::start(&place, &[]).run(LOOKUP).rows(), "n\n50000\n");
}

#[test]
fn a_query_past_the_message_limit_says_so() {
    let place = Place::new();
    let cluster = Cluster::start(&place, &["--grpc-server-max-decoding-message-size", "100k"]);
    let query = |edges| {
        format!(
            "SELECT searchsorted((SELECT array_agg(value) FROM range({edges})), value) AS bin FROM range(7, 8)"
        )
    };
    cluster
        .run(&query(1_000_000))
        .fails_with(&["message limit", "102400"]);
    assert_eq!(cluster.run(&query(1000)).rows(), "bin\n7\n");
}

#[test]
fn every_port_is_on_loopback() {
    let place = Place::new();
    let cluster = Cluster::start(&place, &[]);
    cluster.gives_the_local_answer("SELECT sum(value) FROM range(9)");
    let servers = cluster.executors.iter().chain([&cluster.scheduler]);
    let open =
        servers.flat_map(|server| fs::read_dir(format!("/proc/{}/fd", server.0.id())).unwrap());
    let open: Vec<_> = open.flat_map(|file| fs::read_link(file?.path())).collect();
    let tables = ["tcp", "tcp6"].map(|table| fs::read_to_string(format!("/proc/net/{table}")));
    let tables: String = tables.into_iter().flatten().collect();
    let listening: Vec<_> = (tables.lines())
        .map(|line| Vec::from_iter(line.split_whitespace()))
        .filter(|row| row[3] == "0A" && open.contains(&format!("socket:[{}]", row[9]).into()))
        .map(|row| row[1].split_once(':').unwrap().0)
        .collect();
    assert_eq!(listening, ["0100007F"; 5]);
}

#[test]
fn a_missing_scheduler_or_a_busy_port_is_an_error() {
    let place = Place::new();
    let cluster = Cluster::start(&place, &[]);
    let (url, address) = (cluster.url.clone(), cluster.url.replace("df://", ""));
    let port = address.split_once(':').unwrap().1;
    for role in ["scheduler", "executor"] {
        let output = place.command().args([role, "--bind-port", port]).output();
        Outcome::from(output.unwrap()).fails_with(&["cannot listen on", &address]);
    }
    drop(cluster);
    assert!(TcpStream::connect(&address).is_err());
    let outcome = place.run_with(&["--cluster", &url], "SELECT 1");
    outcome.fails_with(&["cannot reach a scheduler at", &address]);
    let outcome = place.run_with(&["--cluster", &url], "CREATE VIEW v AS SELECT 1");
    assert_eq!(outcome.rows(), "");
}

#[test]
fn a_query_without_an_executor_ends() {
    let place = Place::new();
    let arguments = "scheduler --executor-timeout-seconds 2 --no-executors-grace-period-seconds 2 \
                     --expire-dead-executor-interval-seconds 1";
    let (_scheduler, greeting) = serve(&place, "log", &Vec::from_iter(arguments.split(' ')));
    let url = greeting.rsplit(' ').next().unwrap();
    let outcome = place.run_with(&["--cluster", url], "SELECT 1");
    outcome.fails_with(&["it has no executor"]);
}
