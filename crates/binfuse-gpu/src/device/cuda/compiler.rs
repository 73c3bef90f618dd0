//! Compiles kernels, through CubeCL to CUDA C++ and through NVRTC to the card's code, and starts them.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_void};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use cubecl::cuda::CudaCompiler;
use cubecl::prelude::{CubeKernel, ExecutionMode};
use cudarc::driver::{result, sys};
use cudarc::nvrtc;

use super::context::Context;
use crate::error::{Error, failed};
use crate::kernel::{self, Kernel, Launch, TILE_THREADS};
use crate::limits::MOST_ARGUMENT_BYTES;

/// A loaded kernel. It is never unloaded.
#[derive(Clone, Copy)]
pub struct Function {
    raw: sys::CUfunction,
    shared_bytes: u32,
}

// SAFETY: the driver accepts a function from any thread.
unsafe impl Send for Function {}
// SAFETY: as above.
unsafe impl Sync for Function {}

impl Function {
    /// # Safety
    /// `parameters` point to the kernel's own, with which it stays inside memory that outlives
    /// the stream's work.
    pub unsafe fn start(
        self,
        tiles: u32,
        parameters: &mut [*mut c_void],
        stream: sys::CUstream,
    ) -> Result<(), Error> {
        let (grid, tile) = ((tiles, 1, 1), (TILE_THREADS as u32, 1, 1));
        // SAFETY: as the caller promises.
        Ok(unsafe {
            result::launch_kernel(self.raw, grid, tile, self.shared_bytes, stream, parameters)
        }?)
    }
}

type Compiled = Arc<OnceLock<Result<Function, Error>>>;

/// Its methods are called in the context.
pub struct Compiler {
    context: Context,
    compiled: Mutex<HashMap<Kernel, Compiled>>,
}

impl Compiler {
    pub fn new(context: Context) -> Self {
        Self {
            context,
            compiled: Mutex::default(),
        }
    }

    fn compiled(&self) -> std::sync::MutexGuard<'_, HashMap<Kernel, Compiled>> {
        self.compiled.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn kernel_count(&self) -> usize {
        self.compiled().len()
    }

    /// Queues a launch. The caller keeps its buffers until the stream has run it.
    pub fn start(&self, launch: &Launch, stream: sys::CUstream) -> Result<(), Error> {
        let kernel = &launch.kernel;
        let cell = self.compiled().entry(kernel.clone()).or_default().clone();
        let function = cell.get_or_init(|| self.compile(kernel)).clone();
        // A card that is full now may have room for the code later.
        let function = function.inspect_err(|_| drop(self.compiled().remove(kernel)))?;

        let mut addresses: Vec<u64> = launch.buffers.iter().map(|memory| memory.start).collect();
        // CubeCL's last parameter holds the arguments, and then lengths that no kernel reads.
        let mut words = [0; MOST_ARGUMENT_BYTES / size_of::<u32>()];
        words[..launch.arguments.len()].copy_from_slice(&launch.arguments);
        let pointers = addresses
            .iter_mut()
            .map(|one| std::ptr::from_mut(one).cast());
        let mut parameters: Vec<_> = pointers.chain([words.as_mut_ptr().cast()]).collect();
        // SAFETY: see `Launch`.
        unsafe { function.start(launch.tiles, &mut parameters, stream) }
    }

    fn compile(&self, kernel: &Kernel) -> Result<Function, Error> {
        let mut options = <CudaCompiler as cubecl::Compiler>::CompilationOptions::default();
        options.supports_features.grid_constants = true;
        // CubeCL numbers temporaries from one counter for all threads, and resets it for each kernel.
        static WRITING: Mutex<()> = Mutex::new(());
        let alone = WRITING.lock().unwrap_or_else(PoisonError::into_inner);
        let written = cubecl::Compiler::compile(
            &mut CudaCompiler::default(),
            kernel.define(),
            &options,
            ExecutionMode::Unchecked,
            kernel::WORD.storage_type(),
        )
        .map_err(failed)?;
        // NVRTC knows all that the kernels use, so the toolkit's headers need not be installed.
        let source = (written.to_string()).replace("#include <cuda_runtime.h>", "");
        drop(alone);
        Ok(Function {
            shared_bytes: written.shared_memory_size() as u32,
            ..self.load(&source, &written.kernel_name)?
        })
    }

    /// Compiles CUDA C++ to machine code, which a driver older than NVRTC can still load.
    pub fn load(&self, source: &str, name: &str) -> Result<Function, Error> {
        let (source, name) = (CString::new(source), CString::new(name));
        let (source, name) = (source.map_err(failed)?, name.map_err(failed)?);
        let target = format!("--gpu-architecture=sm_{}", self.context.architecture);
        let program = nvrtc::result::create_program(&source, None).map_err(failed)?;
        // SAFETY: the program and its source are alive until it is destroyed, once, and its code
        // is given the room that NVRTC asks for.
        unsafe {
            let code = nvrtc::result::compile_program(program, &[&*target, "--disable-warnings"])
                .and_then(|()| {
                    let mut size = 0;
                    nvrtc::sys::nvrtcGetCUBINSize(program, &mut size).result()?;
                    let mut code = vec![0; size];
                    nvrtc::sys::nvrtcGetCUBIN(program, code.as_mut_ptr()).result()?;
                    Ok(code)
                });
            let code = code.map_err(|cause| match nvrtc::result::get_program_log(program) {
                Ok(log) => {
                    let log = CStr::from_bytes_until_nul(bytemuck::cast_slice(&log));
                    failed(format!("{cause}: {}", log.unwrap_or(c"").to_string_lossy()))
                }
                Err(_) => failed(cause),
            });
            let _ = nvrtc::result::destroy_program(program);
            let module = result::module::load_data(code?.as_ptr().cast())?;
            Ok(Function {
                raw: result::module::get_function(module, name)?,
                shared_bytes: 0,
            })
        }
    }
}
