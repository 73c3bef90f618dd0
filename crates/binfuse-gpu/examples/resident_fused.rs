//! Times `where(x > 0.5, rates[searchsorted(edges, x)] * x, 0)` on values that are already on the GPU.
//!
//! ```text
//! resident_fused cuda|wgpu f32|f64 VALUES EDGES RATES RESULTS
//! ```
//!
//! The files hold raw numbers, as NumPy's `tofile` writes them, and the edges are sorted. This
//! writes the last file, and prints the milliseconds per launch.

use std::error::Error;
use std::time::Instant;
use std::{env, fs};

use binfuse_gpu::{Gpu, Runtime};
use binfuse_plan::program::{Builder, Column, NanOrder, Output, Scalar, Storage, Table};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const USAGE: &str = "usage: resident_fused cuda|wgpu f32|f64 VALUES EDGES RATES RESULTS";

const LAUNCHES: u32 = 20;

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [runtime, number, values, edges, rates, results] = arguments.as_slice() else {
        return Err(USAGE.into());
    };
    let gpu = Gpu::open(match runtime.as_str() {
        "cuda" => Runtime::Cuda(0),
        "wgpu" => Runtime::Wgpu,
        _ => return Err(USAGE.into()),
    })?;
    let (storage, half) = match number.as_str() {
        "f32" => (Storage::F32, 0.5_f32.bits()),
        "f64" => (Storage::F64, 0.5_f64.bits()),
        _ => return Err(USAGE.into()),
    };
    let read = |path: &str| -> Result<Column> {
        let bytes = fs::read(path).map_err(|cause| format!("{path}: {cause}"))?;
        Ok(Column {
            storage,
            len: 8 * bytes.len() / storage.bits(),
            bytes: bytes.as_slice().into(),
        })
    };

    let (mut code, values) = (Builder::default(), read(values)?);
    let (rows, x) = (values.len, code.load(values));
    let bin = code.search(&Table::new(read(edges)?), x, NanOrder::Greatest);
    let rate = code.gather(&Table::new(read(rates)?), bin);
    let [half, zero] = [half, 0].map(|bits| code.constant_from_bits(storage.lane(), bits));
    let (is_charged, charge) = (code.less(half, x), code.multiply(rate, x));
    let slot = code.select(is_charged, charge, zero);
    let program = code.finish(&[Output { slot, storage }]);

    let mut resident = gpu.upload(&program, rows)?;
    resident.launch()?;
    resident.wait()?;
    let start = Instant::now();
    (0..LAUNCHES).try_for_each(|_| resident.launch())?;
    resident.wait()?;
    println!("{}", (start.elapsed() / LAUNCHES).as_secs_f64() * 1e3);
    Ok(fs::write(results, resident.download()?[0].as_slice())?)
}
