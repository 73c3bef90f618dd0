//! Runs a binfuse program as one CubeCL kernel, on CUDA or wgpu.
//!
//! [`Gpu::run`] checks a program against the device's limits, puts its tables on the device,
//! and streams its columns through the kernel in chunks. [`Gpu::upload`] keeps the columns on
//! the device instead.
//!
//! ```no_run
//! use binfuse_gpu::{Gpu, Runtime};
//! use binfuse_plan::program::{Builder, Column, NanOrder, Output, Storage, Table};
//!
//! let edges = Table::new(Column::from_values(Storage::F32, vec![0_f32, 15.0, 60.0]));
//! let mut builder = Builder::default();
//! let x = builder.load(Column::from_values(Storage::F32, vec![-3_f32, 20.0]));
//! let slot = builder.search(&edges, x, NanOrder::Greatest);
//! let program = builder.finish(&[Output { slot, storage: Storage::U32 }]);
//!
//! let outputs = Gpu::open(Runtime::Wgpu)?.run(&program, 2)?;
//! assert_eq!(outputs[0].typed_data::<u32>(), [0, 2]);
//! # Ok::<(), binfuse_gpu::Error>(())
//! ```

// With no runtime, nothing can be opened, so the code behind `Gpu` is never reached.
#![cfg_attr(not(any(feature = "cuda", feature = "wgpu")), allow(dead_code))]

mod card;
mod device;
mod error;
mod gpu;
mod index;
mod job;
mod kernel;
mod limits;
mod resident;
mod rows;
mod runtime;
mod tables;
mod threads;

pub use card::{CardMemory, Strided};
pub use error::Error;
pub use gpu::Gpu;
pub use resident::Resident;
pub use rows::row_numbers;
pub use runtime::{Found, Runtime, discover, has_cuda_driver};
