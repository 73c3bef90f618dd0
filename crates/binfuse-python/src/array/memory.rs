//! Memory for large results, from an allocator that reuses its pages.

use std::alloc::{Layout, alloc, dealloc};
use std::ffi::c_int;

use pyo3::exceptions::PyMemoryError;
use pyo3::ffi;
use pyo3::prelude::*;

const CACHE_LINE: usize = 64;

/// Unwritten bytes with the buffer protocol.
#[pyclass(frozen, module = "binfuse._native")]
pub struct HostMemory {
    address: usize,
    layout: Layout,
}

#[pymethods]
impl HostMemory {
    #[new]
    fn new(size: usize) -> PyResult<Self> {
        let layout = Layout::from_size_align(size.max(1), CACHE_LINE).ok();
        // SAFETY: the size is not zero.
        let memory = layout.map(|layout| (unsafe { alloc(layout) } as usize, layout));
        match memory {
            Some((address @ 1.., layout)) => Ok(Self { address, layout }),
            _ => Err(PyMemoryError::new_err(format!(
                "cannot allocate {size} bytes"
            ))),
        }
    }

    unsafe fn __getbuffer__(
        this: Bound<Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let Self { address, layout } = *this.get();
        // SAFETY: Python passes a view to fill, and the view keeps this object alive.
        match unsafe {
            ffi::PyBuffer_FillInfo(
                view,
                this.as_ptr(),
                address as _,
                layout.size() as _,
                0,
                flags,
            )
        } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(this.py())),
        }
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout, and no view is left.
        unsafe { dealloc(self.address as *mut u8, self.layout) }
    }
}
