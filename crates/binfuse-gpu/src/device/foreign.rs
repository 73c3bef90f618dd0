//! Memory on a CUDA card that CubeCL does not own: other libraries' arrays, and results for them.
//!
//! All of it moves on CUDA's legacy default stream, which is therefore the stream that a producer
//! must order its work before. Every copy has ended when its call returns.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaFunction, LaunchConfig, PushKernelArg, result};

use crate::card::{Card, MAX_AXES, Strided};
use crate::error::{Error, failed};

/// Moves one element for each thread between packed rows and a strided array. An array at address
/// zero reads as the numbers of its rows.
const SOURCE: &str = r#"
typedef unsigned long long u64;
struct Axes { u64 count; u64 len[32]; long long stride[32]; };
template <typename T> __device__ void move(char* to, const char* from) { *(T*)to = *(const T*)from; }
extern "C" __global__ void copy_rows(char* packed, char* strided, Axes axes, u64 rows, u64 width, u64 packs) {
    for (u64 row = (u64)blockIdx.x * blockDim.x + threadIdx.x; row < rows; row += (u64)gridDim.x * blockDim.x) {
        if (!strided) { ((u64*)packed)[row] = row; continue; }
        char* element = strided;
        u64 rest = row;
        for (u64 axis = axes.count; axis-- > 0; rest /= axes.len[axis]) {
            element += (long long)(rest % axes.len[axis]) * axes.stride[axis];
        }
        char* to = packs ? packed + row * width : element;
        const char* from = packs ? element : packed + row * width;
        if ((u64)element % width) { for (u64 byte = 0; byte < width; byte++) to[byte] = from[byte]; }
        else if (width == 8) move<u64>(to, from);
        else if (width == 4) move<unsigned>(to, from);
        else if (width == 2) move<unsigned short>(to, from);
        else move<char>(to, from);
    }
}"#;

#[repr(C)]
struct Axes {
    count: u64,
    len: [u64; MAX_AXES],
    stride: [i64; MAX_AXES],
}

// SAFETY: it is plain data, laid out as the kernel's `Axes`.
unsafe impl cudarc::driver::DeviceRepr for Axes {}

pub struct Foreign {
    context: Arc<CudaContext>,
    /// Compiled when first needed.
    kernel: std::sync::OnceLock<Result<CudaFunction, Error>>,
}

impl Foreign {
    pub fn new(context: Arc<CudaContext>) -> Self {
        Self {
            context,
            kernel: std::sync::OnceLock::new(),
        }
    }

    fn kernel(&self) -> Result<&CudaFunction, Error> {
        let compile = || {
            let module = self
                .context
                .load_module(cudarc::nvrtc::compile_ptx(SOURCE).map_err(failed)?);
            module
                .and_then(|module| module.load_function("copy_rows"))
                .map_err(failed)
        };
        self.kernel
            .get_or_init(compile)
            .as_ref()
            .map_err(Clone::clone)
    }
}

impl Card for Foreign {
    fn allocate(&self, size: usize) -> Result<u64, Error> {
        self.context.bind_to_thread().map_err(failed)?;
        // SAFETY: the memory is only ever handed out as an address.
        unsafe { result::malloc_sync(size.max(1)) }.map_err(failed)
    }

    unsafe fn free(&self, address: u64) {
        // Whoever borrowed it may still have work queued on it. An error means that the context
        // is lost, and its memory with it.
        let _ = self
            .context
            .bind_to_thread()
            .and_then(|()| self.context.synchronize());
        // SAFETY: as the caller promises.
        let _ = unsafe { result::free_sync(address) };
    }

    unsafe fn download(&self, address: u64, out: &mut [u8]) -> Result<(), Error> {
        self.context.bind_to_thread().map_err(failed)?;
        // SAFETY: as the caller promises.
        unsafe { result::memcpy_dtoh_sync(out, address) }.map_err(failed)
    }

    unsafe fn copy(&self, packed: u64, array: &Strided, packs: bool) -> Result<(), Error> {
        let (stream, rows) = (self.context.default_stream(), array.rows());
        self.context.bind_to_thread().map_err(failed)?;
        if array.is_packed() {
            let (to, from) = if packs {
                (packed, array.address)
            } else {
                (array.address, packed)
            };
            // SAFETY: as the caller promises.
            unsafe { result::memcpy_dtod_async(to, from, rows * array.width, stream.cu_stream()) }
                .map_err(failed)?;
            return stream.synchronize().map_err(failed);
        }
        if array.axes.len() > MAX_AXES {
            return Err(Error::Unsupported(format!(
                "an array has over {MAX_AXES} axes"
            )));
        }
        let axis = |axis: usize| array.axes.get(axis).copied().unwrap_or_default();
        let axes = Axes {
            count: array.axes.len() as u64,
            len: std::array::from_fn(|at| axis(at).0 as u64),
            stride: std::array::from_fn(|at| axis(at).1 as i64),
        };
        let sizes = [rows as u64, array.width as u64, u64::from(packs)];
        let mut launch = stream.launch_builder(self.kernel()?);
        launch
            .arg(&packed)
            .arg(&array.address)
            .arg(&axes)
            .arg(&sizes[0])
            .arg(&sizes[1])
            .arg(&sizes[2]);
        // SAFETY: these are the kernel's parameters, and it touches only the rows promised.
        unsafe { launch.launch(LaunchConfig::for_num_elems(rows.min(1 << 26) as u32)) }
            .map_err(failed)?;
        stream.synchronize().map_err(failed)
    }
}
