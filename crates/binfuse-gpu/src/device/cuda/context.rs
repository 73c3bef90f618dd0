//! A card's primary context, which PyTorch and the like share.

use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR as MAJOR,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR as MINOR,
};
use cudarc::driver::{DriverError, result, sys};

use crate::error::{Error, failed};

#[derive(Clone, Copy)]
pub struct Context {
    raw: sys::CUcontext,
    /// The compute capability, as in `sm_90`.
    pub architecture: i32,
    pub memory_bytes: usize,
}

// SAFETY: the driver accepts a context from any thread, and this one is never released.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    pub fn new(ordinal: usize) -> Result<Self, DriverError> {
        let card = result::device::get(ordinal as i32)?;
        // SAFETY: the driver has just named this card.
        unsafe {
            let attribute = |which| result::device::get_attribute(card, which);
            Ok(Self {
                architecture: 10 * attribute(MAJOR)? + attribute(MINOR)?,
                memory_bytes: result::device::total_mem(card)?,
                raw: result::primary_ctx::retain(card)?,
            })
        }
    }

    /// Makes this the thread's context during `work` only, since other libraries take the thread's
    /// context for their current card.
    pub fn enter<T>(self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        struct Entered;
        impl Drop for Entered {
            fn drop(&mut self) {
                // SAFETY: this pops what was pushed below, into a place that is not read.
                let _ = unsafe { sys::cuCtxPopCurrent_v2(&mut std::ptr::null_mut()) };
            }
        }
        // SAFETY: the context is alive.
        unsafe { sys::cuCtxPushCurrent_v2(self.raw) }.result()?;
        let _entered = Entered;
        work()
    }
}

impl From<DriverError> for Error {
    fn from(cause: DriverError) -> Self {
        let text = cause.error_string().unwrap_or(c"no reason given");
        failed(format!("{} ({:?})", text.to_string_lossy(), cause.0))
    }
}
