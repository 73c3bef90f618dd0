//! Times the search of values that are already on the GPU, and checks every answer.
//!
//! ```text
//! resident_search cuda|wgpu f32|f64 VALUES EDGES...
//! ```
//!
//! The files hold raw numbers, as NumPy's `tofile` writes them, and the edges are sorted. For
//! each file of edges, this prints a line of three numbers: how many edges there are, and the
//! milliseconds per search of resident values and of values in host memory.

use std::error::Error;
use std::time::Instant;
use std::{env, fs, thread};

use arrow::buffer::ScalarBuffer;
use arrow::datatypes::ArrowNativeType;
use binfuse_gpu::{Gpu, Runtime};
use binfuse_plan::program::{Builder, Column, NanOrder, Output, Storage, Table};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const USAGE: &str = "usage: resident_search cuda|wgpu f32|f64 VALUES EDGES...";

/// Launches per wait, as `benches/gpu_search.py` gives the other libraries.
const LAUNCHES: u32 = 10;

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [runtime, number, values, edges @ ..] = arguments.as_slice() else {
        return Err(USAGE.into());
    };
    let gpu = Gpu::open(match runtime.as_str() {
        "cuda" => Runtime::Cuda(0),
        "wgpu" => Runtime::Wgpu,
        _ => return Err(USAGE.into()),
    })?;
    match number.as_str() {
        "f32" => measure::<f32>(&gpu, Storage::F32, values, edges),
        "f64" => measure::<f64>(&gpu, Storage::F64, values, edges),
        _ => Err(USAGE.into()),
    }
}

fn measure<T>(gpu: &Gpu, storage: Storage, values: &str, edge_files: &[String]) -> Result<()>
where
    T: ArrowNativeType + bytemuck::Pod,
{
    let read = |path: &str| -> Result<ScalarBuffer<T>> {
        let bytes = fs::read(path).map_err(|cause| format!("{path}: {cause}"))?;
        Ok(bytemuck::pod_collect_to_vec(&bytes).into())
    };
    let values = read(values)?;
    for file in edge_files {
        let edges = read(file)?;
        let mut builder = Builder::default();
        let x = builder.load(Column::from_values::<T>(storage, values.clone()));
        let table = Table::new(Column::from_values::<T>(storage, edges.clone()));
        let slot = builder.search(&table, x, NanOrder::Greatest);
        let program = builder.finish(&[Output {
            slot,
            storage: Storage::U32,
        }]);

        let mut resident = gpu.upload(&program, values.len())?;
        let ((), resident_time) = median_time(|| {
            (0..LAUNCHES).try_for_each(|_| resident.launch())?;
            Ok(resident.wait()?)
        })?;
        let (streamed, host_time) = median_time(|| Ok(gpu.run(&program, values.len())?))?;
        if streamed != resident.download()? || !are_right(&edges, &values, streamed[0].typed_data())
        {
            return Err(format!("wrong answers for {file}").into());
        }
        println!(
            "{} {:.4} {host_time:.2}",
            edges.len(),
            resident_time / f64::from(LAUNCHES)
        );
    }
    Ok(())
}

/// The result of a first run, which compiles the kernel, and the median milliseconds of three more.
fn median_time<T>(mut work: impl FnMut() -> Result<T>) -> Result<(T, f64)> {
    let first = work()?;
    let mut times = [0.0; 3];
    for time in &mut times {
        let start = Instant::now();
        let _result = work()?;
        *time = start.elapsed().as_secs_f64() * 1e3;
    }
    times.sort_by(f64::total_cmp);
    Ok((first, times[1]))
}

/// Whether each value lies between the edges on either side of its answer.
fn are_right<T: ArrowNativeType>(edges: &[T], values: &[T], answers: &[u32]) -> bool {
    let is_right = |(x, &answer): (&T, &u32)| {
        let sides = edges.split_at_checked(answer as usize);
        sides.is_some_and(|(below, rest)| {
            below.last().is_none_or(|edge| edge < x) && rest.first().is_none_or(|edge| edge >= x)
        })
    };
    let share = values.len() / thread::available_parallelism().map_or(1, usize::from) + 1;
    thread::scope(|scope| {
        let checks: Vec<_> = (values.chunks(share).zip(answers.chunks(share)))
            .map(|(values, answers)| scope.spawn(move || values.iter().zip(answers).all(is_right)))
            .collect();
        checks
            .into_iter()
            .all(|check| check.join().unwrap_or(false))
    })
}
