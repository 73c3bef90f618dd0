//! Any GPU, through Vulkan, Metal or DirectX 12. CubeCL drives it, on a thread of its own.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cubecl::Runtime;
use cubecl::bytes::Bytes;
use cubecl::client::ComputeClient;
use cubecl::future::block_on;
use cubecl::prelude::{ArrayArg, CubeCount, KernelLauncher};
use cubecl::server::{Handle, ServerError};
use cubecl::stream_id::StreamId;
use cubecl::wgpu::{RuntimeOptions, WgpuRuntime, WgpuSetup, init_device};
use wgpu::{Adapter, Features, Instance};

use super::{Device, Memory, Part};
use crate::error::{Error, contain, failed};
use crate::kernel::{self, Kernel, Launch};
use crate::limits::Limits;
use crate::rows::Layout;

type Client = ComputeClient<WgpuRuntime>;

/// The name of the adapter that [`open`] starts.
pub fn probe() -> Result<String, Error> {
    Ok(find_adapter()?.1.get_info().name)
}

/// Starts the device here, since CubeCL would panic if there were none.
pub fn open() -> Result<Box<dyn Device>, Error> {
    let (instance, adapter) = find_adapter()?;
    let info = adapter.get_info();
    // CubeCL takes these for granted wherever the adapter has them.
    let wanted = Features::SHADER_INT64 | Features::SHADER_F64 | Features::TIMESTAMP_QUERY;
    let request = adapter.request_device(&wgpu::DeviceDescriptor {
        required_features: adapter.features() & wanted,
        required_limits: adapter.limits(),
        ..Default::default()
    });
    let (device, queue) = block_on(request)
        .map_err(|cause| Error::Unavailable(format!("{} did not start: {cause}", info.name)))?;
    let setup = WgpuSetup {
        instance,
        adapter,
        device,
        queue,
        backend: info.backend,
    };
    let mut client = WgpuRuntime::client(&init_device(setup, RuntimeOptions::default()));
    // By default each calling thread gets a stream, and each stream its own memory pools.
    // SAFETY: `call` gives the stream to one caller at a time, and waits for that caller's work.
    unsafe { client.set_stream(StreamId { value: 0 }) };
    Ok(Box::new(Wgpu {
        limits: Limits::of(client.properties()),
        client,
        kernels: Mutex::default(),
    }))
}

fn find_adapter() -> Result<(Instance, Adapter), Error> {
    let instance = Instance::new(wgpu::InstanceDescriptor {
        backends: wgpu::Backends::PRIMARY,
        flags: wgpu::InstanceFlags::empty(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let request = instance.request_adapter(&wgpu::RequestAdapterOptions {
        power_preference: wgpu::PowerPreference::HighPerformance,
        ..Default::default()
    });
    let adapter = block_on(request).map_err(|_| {
        Error::Unavailable("no Vulkan, Metal or DirectX 12 adapter was found".into())
    })?;
    Ok((instance, adapter))
}

struct Wgpu {
    client: Client,
    limits: Limits,
    /// Those that CubeCL has been given, and so has compiled.
    kernels: Mutex<HashSet<Kernel>>,
}

impl Wgpu {
    /// Runs `work` on the device's thread, and waits for all that it queued.
    ///
    /// Queued from another thread, a task that panicked would be dropped in silence, and an
    /// error would go to whichever caller asked next. Here both reach the caller who caused them.
    fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Client) -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        let task = || Ok((work(&self.client), self.client.sync()));
        let (result, end) = self.client.exclusive(|| contain(task)).map_err(explain)??;
        let ended = contain(|| block_on(end).map_err(explain));
        result.and_then(|value| ended.map(|()| value))
    }

    fn kernels(&self) -> MutexGuard<'_, HashSet<Kernel>> {
        self.kernels.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn start(&self, client: &Client, launch: &Launch) -> Result<(), Error> {
        let mut launcher = KernelLauncher::<WgpuRuntime>::new(kernel::settings());
        for buffer in &launch.buffers {
            let buffer = handle(buffer)?;
            let words = buffer.size_in_used() as usize / size_of::<u32>();
            // SAFETY: the length is the buffer's own.
            let array = unsafe { ArrayArg::from_raw_parts(buffer, words) };
            launcher.register_array(array, kernel::WORD);
        }
        for word in &launch.arguments {
            launcher.register_scalar(*word);
        }
        self.kernels().insert(launch.kernel.clone());
        let tiles = CubeCount::Static(launch.tiles, 1, 1);
        // SAFETY: see `Launch`.
        unsafe { launcher.launch_unchecked(tiles, launch.kernel.clone(), client) };
        Ok(())
    }
}

fn handle(memory: &Memory) -> Result<Handle, Error> {
    let handle = memory.buffer.as_ref().and_then(|own| own.downcast_ref());
    (handle.cloned()).ok_or_else(|| failed("a buffer belongs to another device"))
}

impl Device for Wgpu {
    fn limits(&self) -> &Limits {
        &self.limits
    }

    fn upload(&self, size: usize, parts: &[Part]) -> Result<Memory, Error> {
        let whole = (!parts.is_empty()).then(|| {
            let mut whole = vec![0; size];
            for part in parts {
                whole[part.offset..][..part.bytes.len()].copy_from_slice(part.bytes);
            }
            whole
        });
        let handle = self.call(|client| {
            Ok(match whole {
                Some(whole) => client.create(Bytes::from_bytes_vec(whole)),
                None => client.empty(size),
            })
        })?;
        Ok(Memory {
            buffer: Some(Arc::new(handle)),
            start: 0,
        })
    }

    fn download(&self, buffer: &Memory, size: usize) -> Result<Vec<u8>, Error> {
        let whole = self.call(|client| client.read_one(handle(buffer)?).map_err(explain))?;
        Ok(whole[..size].to_vec())
    }

    fn run(&self, launches: &[Launch]) -> Result<(), Error> {
        self.call(|client| (launches.iter()).try_for_each(|launch| self.start(client, launch)))
    }

    fn round_trip(
        &self,
        layout: &Layout,
        columns: &[Part],
        launch: &dyn Fn(&Memory, &Memory) -> Launch,
        receive: &mut dyn FnMut(&[u8]),
    ) -> Result<(), Error> {
        let up = self.upload(layout.columns.size, columns)?;
        let down = self.upload(layout.outputs.size, &[])?;
        self.run(&[launch(&up, &down)])?;
        receive(&self.call(|client| client.read_one(handle(&down)?).map_err(explain))?);
        Ok(())
    }

    fn kernel_count(&self) -> usize {
        self.kernels().len()
    }
}

/// The cause inside CubeCL's wrappers, whose own texts speak of profiling.
fn explain(error: ServerError) -> Error {
    match error {
        ServerError::ServerUnhealthy { mut errors, .. } if !errors.is_empty() => {
            explain(errors.swap_remove(0))
        }
        ServerError::Generic { reason, .. } => failed(reason),
        ServerError::Launch(cause) => failed(cause),
        ServerError::Io(cause) => failed(cause),
        other => failed(other),
    }
}
