//! S3, against SeaweedFS on loopback. Its `weed` has to be on the PATH.

use std::fs::File;
use std::net::TcpStream;

use object_store::aws::AmazonS3Builder;
use object_store::{ObjectStoreExt, PutPayload};

use crate::place::{Place, Running, free_ports, wait_until};
use crate::writing::{FAILING, Target, copy, rows, total};

const FILE: Target = ("s3://data/one/all.csv", "");
const PARTITIONS: Target = ("s3://data/all/", "STORED AS PARQUET PARTITIONED BY (part)");

/// A place whose commands use a new server, which has the bucket `data`.
fn with_server() -> (Running, Place) {
    let mut place = Place::new();
    let identities = r#"{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
        "credentials": [{"accessKey": "key", "secretKey": "secret"}]}]}"#;
    place.write("server/s3.json", identities);
    let ports = free_ports::<8>();
    let flags = ["s3", "master", "volume", "filer"]
        .into_iter()
        .flat_map(|role| [format!("-{role}.port"), format!("-{role}.port.grpc")]);
    let server = Running::start(
        place
            .program("weed")
            .args([
                "server",
                "-dir=server",
                "-ip=127.0.0.1",
                "-ip.bind=127.0.0.1",
            ])
            .args(["-s3", "-s3.config=server/s3.json", "-s3.port.iceberg=0"])
            .args([
                "-master.telemetry=false",
                "-master.volumeSizeLimitMB=64",
                "-volume.max=20",
            ])
            .args(["-volume.minFreeSpace=0", "-master.peers=none"])
            .args(
                flags
                    .zip(ports)
                    .map(|(flag, port)| format!("{flag}={port}")),
            )
            .stderr(File::create(place.path("server/log")).unwrap()),
    );
    wait_until(|| TcpStream::connect(("127.0.0.1", ports[0])).is_ok());
    place.variables = vec![
        ("AWS_ENDPOINT", format!("http://127.0.0.1:{}", ports[0])),
        ("AWS_ALLOW_HTTP", "true".to_owned()),
        ("AWS_ACCESS_KEY_ID", "key".to_owned()),
        ("AWS_SECRET_ACCESS_KEY", "secret".to_owned()),
    ];
    // The first object makes the bucket.
    put(&place, "notes/mine.txt", "mine");
    (server, place)
}

fn put(place: &Place, name: &str, contents: &'static str) {
    let mut store = AmazonS3Builder::new().with_bucket_name("data");
    for (key, value) in &place.variables {
        store = store.with_config(key.to_lowercase().parse().unwrap(), value);
    }
    let (store, name) = (store.build().unwrap(), name.into());
    let put = store.put(&name, PutPayload::from(contents));
    tokio::runtime::Runtime::new()
        .unwrap()
        .block_on(put)
        .unwrap();
}

/// One test, because the server takes seconds to start.
#[test]
fn jobs_read_and_write_s3() {
    let (_server, mut place) = with_server();
    output_is_all_or_nothing(&place);
    files_are_sent_in_parts(&place);
    folders_and_globs_are_read(&place);
    a_folder_caught_changing_is_not_read(&place);
    #[cfg(feature = "cluster")]
    {
        let cluster = crate::cluster::Cluster::start(&place, &[]);
        let job = copy("SELECT x + 1 AS x FROM 's3://data/all/'", FILE) + &total(FILE);
        assert_eq!(cluster.run(&job).rows(), "count\n4\nn,total\n4,10\n");
    }
    let others = ("s3://data/notes/", "STORED AS CSV");
    place.run(&copy(&rows(2), others)).fails_with(&["mine.txt"]);

    place
        .variables
        .push(("AWS_SECRET_ACCESS_KEY", "wrong".to_owned()));
    place
        .run(&total(PARTITIONS))
        .fails_with(&["s3://data/all/", "403"]);
    place
        .run(&copy(&rows(2), FILE))
        .fails_with(&["cannot write 's3://data/one/all.csv'", "403"]);
}

fn output_is_all_or_nothing(place: &Place) {
    for target in [FILE, PARTITIONS] {
        let run = |count| copy(&rows(count), target) + &total(target);
        place
            .run(&copy(FAILING, target))
            .fails_with(&["Divide by zero"]);
        place.run(&total(target)).fails_with(&["no such files"]);
        assert_eq!(
            place.run(&(run(10) + &run(2))).rows(),
            "count\n10\nn,total\n10,45\ncount\n2\nn,total\n2,1\n"
        );
        place
            .run(&copy(FAILING, target))
            .fails_with(&["Divide by zero"]);
        assert_eq!(place.run(&total(target)).rows(), "n,total\n2,1\n");
    }
    let insert = format!(
        "CREATE EXTERNAL TABLE t (x BIGINT, part BIGINT) STORED AS CSV LOCATION 's3://data/log/';
         INSERT INTO t {0}; INSERT INTO t {0}; SELECT count(*) AS n FROM t",
        rows(2)
    );
    assert_eq!(place.run(&insert).rows(), "count\n2\ncount\n2\nn\n4\n");
}

fn files_are_sent_in_parts(place: &Place) {
    let query = "SELECT value AS x, repeat('a', 10000) AS filler FROM range(2000)";
    let outcome = place.run(&(copy(query, FILE) + &total(FILE)));
    assert_eq!(outcome.rows(), "count\n2000\nn,total\n2000,1999000\n");
    assert!(place.files(".cache").is_empty());
}

fn folders_and_globs_are_read(place: &Place) {
    let query = "SELECT value AS x, ['a b', 'c/d%'][value % 2 + 1] AS part FROM range(5)";
    let script = copy(query, PARTITIONS)
        + "SELECT part, sum(x) AS x FROM 's3://data/all' GROUP BY part ORDER BY part;
           SELECT sum(x) AS x FROM 's3://data/all/part=c*/*.parquet'";
    assert_eq!(
        place.run(&script).rows(),
        "count\n5\npart,x\na b,6\nc/d%,4\nx\n4\n"
    );
}

fn a_folder_caught_changing_is_not_read(place: &Place) {
    put(place, "all/_UNFINISHED", "");
    place
        .run(&total(PARTITIONS))
        .fails_with(&["run that again"]);
    let rerun = place.run(&(copy(&rows(4), PARTITIONS) + &total(PARTITIONS)));
    assert_eq!(rerun.rows(), "count\n4\nn,total\n4,6\n");
}
