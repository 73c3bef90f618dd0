//! The jobs in `examples/`. What they should print was worked out with NumPy and Polars.

use rstest::rstest;

use crate::place::{Outcome, Place};

pub const JOBS: [(&str, &str); 4] = [
    (
        "compensation",
        "origin,flights,euros_per_passenger\n\
         EWR,1515,505100\nJFK,1158,433900\nLGA,1170,357450\n",
    ),
    (
        "ip_lookup",
        "client,site\n192.0.2.0,Oslo\n192.0.2.63,Oslo\n192.0.2.64,Kyoto\n\
         198.51.100.200,Quito\n198.51.100.7,Monitoring\n198.51.100.8,\n\
         203.0.113.128,\n203.0.113.9,Lisbon\n",
    ),
    (
        "feature_bins",
        "delay_bin,flights,least,most\n\
         0,13421,-43.0,-7.0\n1,5491,-6.0,-6.0\n2,12749,-5.0,-4.0\n3,6114,-3.0,-3.0\n\
         4,10231,-2.0,-1.0\n5,4348,0.0,0.0\n6,8432,1.0,6.0\n7,8777,7.0,20.0\n\
         8,7516,21.0,53.0\n9,5810,54.0,896.0\n",
    ),
    (
        "weather_frames",
        "station,frames,rms_degrees\nEWR,348,3.175\nJFK,350,2.685\nLGA,349,2.475\n",
    ),
];

pub fn run(place: &Place, options: &[&str], name: &str) -> String {
    let mut command = place.command();
    command
        .args(options)
        .args(["-q", "-f", &format!("examples/{name}.sql")]);
    Outcome::from(command.output().unwrap()).rows()
}

#[rstest]
fn each_prints_the_right_answer(#[values(0, 1, 2, 3)] job: usize) {
    let (name, expected) = JOBS[job];
    assert_eq!(run(&Place::new(), &[], name), expected);
}
