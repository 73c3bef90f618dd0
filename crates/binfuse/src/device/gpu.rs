//! The GPU back end, or what stands for it in a build without one.

pub use back_end::*;

#[cfg(any(feature = "cuda", feature = "wgpu"))]
mod back_end {
    use std::sync::Arc;

    use arrow::buffer::Buffer;
    pub use binfuse_gpu::has_cuda_driver;
    use binfuse_gpu::{Error, Gpu, Runtime};
    use binfuse_plan::program::Program;

    use crate::Device;

    fn runtime(device: Device) -> Runtime {
        match device {
            Device::Cuda(number) => Runtime::Cuda(number),
            _ => Runtime::Wgpu,
        }
    }

    pub fn open(device: Device) -> Result<Arc<Gpu>, Error> {
        Gpu::open(runtime(device))
    }

    pub fn is_open(device: Device) -> bool {
        Gpu::opened(runtime(device)).is_some()
    }

    /// A buffer for each output, or `None` if the program is beyond the device.
    pub fn run(
        device: Device,
        program: &Program,
        rows: usize,
    ) -> Result<Option<Vec<Buffer>>, Error> {
        if_supported(open(device)?.run(program, rows))
    }

    pub fn run_into(
        device: Device,
        program: &Program,
        rows: usize,
        out: &mut [u8],
    ) -> Result<Option<()>, Error> {
        if_supported(open(device)?.run_into(program, rows, vec![out]))
    }

    fn if_supported<T>(outputs: Result<T, Error>) -> Result<Option<T>, Error> {
        match outputs {
            Err(Error::Unsupported(_)) => Ok(None),
            outputs => outputs.map(Some),
        }
    }

    pub fn discover() -> impl Iterator<Item = (Device, Result<String, String>)> {
        binfuse_gpu::discover().into_iter().map(|found| {
            let device = match found.runtime {
                Runtime::Cuda(number) => Device::Cuda(number),
                Runtime::Wgpu => Device::Wgpu,
            };
            (device, found.status.map_err(|error| error.to_string()))
        })
    }
}

#[cfg(not(any(feature = "cuda", feature = "wgpu")))]
mod back_end {
    use arrow::buffer::Buffer;
    use binfuse_plan::program::Program;

    use crate::Device;

    const REASON: &str = "binfuse was built without the cuda and wgpu features";

    pub fn has_cuda_driver() -> bool {
        false
    }

    pub fn open(_: Device) -> Result<(), &'static str> {
        Err(REASON)
    }

    pub fn is_open(_: Device) -> bool {
        false
    }

    pub fn run(_: Device, _: &Program, _: usize) -> Result<Option<Vec<Buffer>>, &'static str> {
        Err(REASON)
    }

    pub fn run_into(
        _: Device,
        _: &Program,
        _: usize,
        _: &mut [u8],
    ) -> Result<Option<()>, &'static str> {
        Err(REASON)
    }

    pub fn discover() -> [(Device, Result<String, String>); 2] {
        [Device::Cuda(0), Device::Wgpu].map(|device| (device, Err(REASON.to_owned())))
    }
}
