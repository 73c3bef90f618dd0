//! Every loop, on every instruction set of this machine, against a naive version.

#![allow(clippy::unwrap_used)]

mod elementwise;
mod search;

use rand::{Rng, rngs::StdRng};

#[derive(Clone, Copy, Debug)]
enum Shape {
    Uniform,
    HeavyTail,
    TwoHeavyTails,
    Clusters,
    NestedClusters,
    Ties,
    Extremes,
}

fn draw(shape: Shape, rng: &mut StdRng) -> f64 {
    let uniform: f64 = rng.random();
    match shape {
        Shape::Uniform => uniform * 2e6 - 1e5,
        Shape::HeavyTail => (uniform * 20.0).exp(),
        Shape::TwoHeavyTails => ((uniform - 0.5) * std::f64::consts::PI).tan() * 1e4,
        Shape::Clusters => f64::from(rng.random_range(0..5)) * 1e8 + uniform * 900.0,
        Shape::NestedClusters => {
            (0..4).fold(0.0, |sum, _| sum * 1e3 + f64::from(rng.random_range(0..3)))
                + uniform * 1e-3
        }
        Shape::Ties => (uniform * 4.0).floor(),
        Shape::Extremes => {
            let sizes = [0.0, 5e-324, 1.0, 3e38, 1e19, f64::MAX, f64::INFINITY];
            sizes[rng.random_range(0..sizes.len())].copysign(uniform - 0.5)
        }
    }
}
