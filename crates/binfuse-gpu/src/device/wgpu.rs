//! Any GPU, through Vulkan, Metal or DirectX 12.

use cubecl::future::block_on;
use cubecl::server::Handle;
use cubecl::wgpu::{RuntimeOptions, WgpuRuntime, WgpuSetup, init_device};
use wgpu::{Adapter, Features, Instance};

use super::server::Server;
use super::{Device, Part, Pending};
use crate::Error;
use crate::kernel::Launch;
use crate::limits::Limits;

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
    let device = init_device(setup, RuntimeOptions::default());
    Ok(Box::new(Wgpu(Server::new(&device))))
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

struct Wgpu(Server<WgpuRuntime>);

impl Device for Wgpu {
    fn limits(&self) -> &Limits {
        &self.0.limits
    }

    fn allocate(&self, size: usize) -> Result<Handle, Error> {
        self.0.allocate(size)
    }

    fn upload(&self, size: usize, parts: &[Part<&[u8]>]) -> Result<Handle, Error> {
        let mut whole = vec![0; size];
        for part in parts {
            whole[part.offset..][..part.bytes.len()].copy_from_slice(part.bytes);
        }
        self.0.finish(|client| Ok(client.create_from_slice(&whole)))
    }

    fn download(&self, buffer: &Handle, parts: &mut [Part<&mut [u8]>]) -> Result<(), Error> {
        let whole = self.0.finish(|client| client.read_one(buffer.clone()))?;
        for part in parts {
            let size = part.bytes.len();
            part.bytes.copy_from_slice(&whole[part.offset..][..size]);
        }
        Ok(())
    }

    fn launch(&self, launch: Launch) -> Result<Pending, Error> {
        self.0.launch(launch)
    }
}
