//! The windows by their textbook formulas, in fixed point with over 300 bits.

use std::ops::{Add, Div, Mul, Sub};
use std::sync::LazyLock;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive, Zero};

const BITS: usize = 320;

#[derive(Clone, PartialEq, PartialOrd)]
struct Fixed(BigInt);

fn whole(value: i128) -> Fixed {
    Fixed(BigInt::from(value) << BITS)
}

fn float(value: f64) -> Fixed {
    Fixed((BigRational::from_float(value).unwrap() * whole(1).0).to_integer())
}

macro_rules! operators {
    ($($name:ident $method:ident |$a:ident, $b:ident| $body:expr;)*) => {$(
        impl $name for &Fixed {
            type Output = Fixed;
            fn $method(self, other: Self) -> Fixed {
                let ($a, $b) = (&self.0, &other.0);
                Fixed($body)
            }
        }
    )*};
}

operators! {
    Add add |a, b| a + b;
    Sub sub |a, b| a - b;
    Mul mul |a, b| a * b / (BigInt::from(1) << BITS);
    Div div |a, b| (a << BITS) / b;
}

/// 1 + x/d(1) + x²/(d(1) d(2)) + …
fn series(x: &Fixed, divisor: impl Fn(i128) -> Fixed) -> Fixed {
    let (mut sum, mut term) = (whole(1), whole(1));
    for k in 1.. {
        term = &(&term * x) / &divisor(k);
        if term.0.is_zero() {
            break;
        }
        sum = &sum + &term;
    }
    sum
}

/// π / 2 = 1 + 1/3 + (1·2)/(3·5) + …
static PI: LazyLock<Fixed> =
    LazyLock::new(|| &whole(2) * &series(&whole(1), |k| &whole(2 * k + 1) / &whole(k)));

/// cos(πx)
fn cos_pi(x: &Fixed) -> Fixed {
    let angle = x * &PI;
    series(&(&angle * &angle), |k| whole(-2 * k * (2 * k - 1)))
}

/// sin(πx)
fn sin_pi(x: &Fixed) -> Fixed {
    cos_pi(&(x - &float(0.5)))
}

/// I₀(z), from z².
fn bessel(square: &Fixed) -> Fixed {
    series(square, |k| whole(4 * k * k))
}

/// Sample `i` of the symmetric window of length `n`, which is at least 2.
pub fn sample(kind: &str, i: i128, n: i128, param: f64) -> f64 {
    let (one, half, param) = (whole(1), float(0.5), float(param));
    let t = &whole(i) / &whole(n - 1);
    let from_centre = Fixed((&whole(i) - &(&whole(n - 1) * &half)).0.abs());
    let r = &(&from_centre * &whole(2)) / &whole(n - 1);
    let cosines = |weights: &[Fixed]| {
        let terms = (0..)
            .zip(weights)
            .map(|(k, weight)| weight * &cos_pi(&(&whole(k) * &r)));
        terms.fold(whole(0), |sum, term| &sum + &term)
    };
    let decimal = |text: &str| {
        &whole(text.replace('.', "").parse().unwrap()) / &whole(10_i128.pow(text.len() as u32 - 2))
    };
    let listed = |weights: &str| cosines(&weights.split(' ').map(decimal).collect::<Vec<_>>());
    let mut divisor = one.clone();
    let value = match kind {
        "hann" => listed("0.5 0.5"),
        "hamming" => listed("0.54 0.46"),
        "blackman" => listed("0.42 0.5 0.08"),
        "blackmanharris" => listed("0.35875 0.48829 0.14128 0.01168"),
        "nuttall" => listed("0.3635819 0.4891775 0.1365995 0.0106411"),
        "flattop" => listed("0.21557895 0.41663158 0.277263158 0.083578947 0.006947368"),
        "general_hamming" => cosines(&[param.clone(), &one - &param]),
        "boxcar" => one,
        "bartlett" => &one - &r,
        "triang" => &one - &(&(&from_centre * &whole(2)) / &whole(n + n % 2)),
        "cosine" => sin_pi(&(&(&whole(i) + &half) / &whole(n))),
        "bohman" => &(&(&one - &r) * &cos_pi(&r)) + &(&sin_pi(&r) / &PI),
        "barthann" => {
            &(&decimal("0.62") - &(&decimal("0.24") * &r)) + &(&decimal("0.38") * &cos_pi(&r))
        }
        "lanczos" if r.0.is_zero() => one,
        "lanczos" => &sin_pi(&r) / &(&r * &PI),
        "parzen" => match &(&from_centre * &whole(2)) / &whole(n) {
            a if a <= half => &one - &(&(&whole(6) * &(&a * &a)) * &(&one - &a)),
            a => &(&whole(2) * &(&one - &a)) * &(&(&one - &a) * &(&one - &a)),
        },
        "tukey" => match if t < half { t } else { &one - &t } {
            t if t >= &param * &half => one,
            t => &half * &(&one - &cos_pi(&(&(&whole(2) * &t) / &param))),
        },
        "gaussian" => {
            let z = &from_centre / &param;
            if z > whole(40) {
                return 0.0;
            }
            divisor = series(&(&(&z * &z) * &half), whole);
            one
        }
        "kaiser" => {
            divisor = bessel(&(&param * &param));
            bessel(&(&(&param * &param) * &(&one - &(&r * &r))))
        }
        _ => panic!("no formula for {kind}"),
    };
    // What is left of a zero is far below any float that these windows can give.
    if value.0.bits() < 40 {
        0.0
    } else {
        BigRational::new_raw(value.0, divisor.0).to_f64().unwrap()
    }
}
