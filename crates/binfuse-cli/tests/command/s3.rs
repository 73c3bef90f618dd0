//! S3, against SeaweedFS on loopback. Its `weed` has to be on the PATH.

use std::fs::File;
use std::net::TcpStream;

use object_store::aws::AmazonS3Builder;
use object_store::{ObjectStoreExt, PutPayload};

use crate::place::{Place, Running, free_ports, wait_until};
use crate::proxy::Proxy;
use crate::writing::{
    FAILING, REPLACE_ALL, REPLACE_PARTITIONS, Target, a_backfill_keeps_other_partitions_in, copy,
    rows, total,
};

const FILE: Target = ("s3://data/one/all.csv", "");
const PARTITIONS: Target = ("s3://data/all/", REPLACE_ALL);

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
    a_backfill_keeps_other_partitions_in(&place, "s3://data/days/");
    an_empty_object_is_not_deleted(&place);
    let proxy = Proxy::before(&place.variables[0].1);
    let mut behind = Place::new();
    behind.variables = place.variables.clone();
    behind
        .variables
        .push(("AWS_ENDPOINT", proxy.endpoint.clone()));
    a_folder_is_listed_once(&behind, &proxy);
    a_failed_delete_never_doubles_rows(&behind, &proxy);
    a_slow_link_is_waited_for(&mut behind, &proxy);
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

fn an_empty_object_is_not_deleted(place: &Place) {
    put(place, "theirs/ready.flag", "");
    let write = copy(&rows(2), ("s3://data/theirs/", "STORED AS CSV"));
    place.run(&write).fails_with(&["ready.flag"]);
}

fn a_folder_is_listed_once(place: &Place, proxy: &Proxy) {
    let twice =
        "SELECT sum(x) AS n FROM 's3://data/all/' WHERE x < (SELECT max(x) FROM 's3://data/all/')";
    assert_eq!(place.run(twice).rows(), "n\n3\n");
    let requests = proxy.requests();
    let listings = requests.iter().filter(|it| it.contains("list-type"));
    assert_eq!(listings.count(), 1, "{requests:?}");
}

fn a_failed_delete_never_doubles_rows(place: &Place, proxy: &Proxy) {
    let folder = "s3://data/claims/";
    let day = ("s3://data/claims/part=1/", "STORED AS PARQUET");
    let writes = [
        copy(&rows(3), (folder, REPLACE_ALL)),
        copy("SELECT 1 AS x, 1 AS part", (folder, REPLACE_PARTITIONS)),
        copy("SELECT 1 AS x", day),
    ];
    place.run(&writes[0]).rows();
    for write in &writes {
        proxy.refuse_deletes(true);
        place.run(write).fails_with(&["a delete failed", "403"]);
        proxy.refuse_deletes(false);
        for path in [folder, day.0, "s3://data/claims/*/*.parquet"] {
            place
                .run(&total((path, "")))
                .fails_with(&["run that again"]);
        }
        // Another partition's run does not mend it.
        place
            .run(&copy(
                "SELECT 2 AS x, 2 AS part",
                (folder, REPLACE_PARTITIONS),
            ))
            .rows();
        place
            .run(&total((folder, "")))
            .fails_with(&["run that again"]);
        place.run(write).rows();
        assert_eq!(place.run(&total((folder, ""))).rows(), "n,total\n3,3\n");
    }
}

/// Each transfer lasts longer than all the attempts that a timeout for a whole request would allow.
fn a_slow_link_is_waited_for(place: &mut Place, proxy: &Proxy) {
    place.variables.push(("AWS_TIMEOUT", "400ms".to_owned()));
    proxy.slow_down();
    let query = "SELECT value AS x, repeat('a', 1000) AS filler FROM range(1000)";
    place.run(&copy(query, FILE)).rows();
    assert_eq!(place.run(&total(FILE)).rows(), "n,total\n1000,499500\n");
}
