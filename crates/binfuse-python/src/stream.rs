//! Reads an object with `__arrow_c_stream__`.

use std::ffi::{CStr, c_char, c_int, c_void};

use binfuse_polars_core::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

pub const STREAM_CAPSULE: &CStr = c"arrow_array_stream";

/// `ArrowArrayStream`. Arrow's own reader takes only tables, and none of Polars' own types.
#[repr(C)]
struct Callbacks {
    get_schema: unsafe extern "C" fn(*mut Callbacks, *mut FFI_ArrowSchema) -> c_int,
    get_next: unsafe extern "C" fn(*mut Callbacks, *mut FFI_ArrowArray) -> c_int,
    get_last_error: unsafe extern "C" fn(*mut Callbacks) -> *const c_char,
    release: *const c_void,
}

/// A fresh capsule, which holds a live stream and releases it when dropped.
pub struct ArrowStream(Py<PyCapsule>);

impl ArrowStream {
    pub fn open(source: &Bound<PyAny>) -> PyResult<Self> {
        let capsule = source.call_method0("__arrow_c_stream__")?;
        Ok(Self(capsule.cast_into::<PyCapsule>()?.unbind()))
    }

    fn callbacks(&self, py: Python) -> PyResult<*mut Callbacks> {
        Ok(self
            .0
            .bind(py)
            .pointer_checked(Some(STREAM_CAPSULE))?
            .cast()
            .as_ptr())
    }

    pub fn schema(&mut self, py: Python) -> PyResult<FFI_ArrowSchema> {
        let (stream, mut schema) = (self.callbacks(py)?, FFI_ArrowSchema::empty());
        // SAFETY: the stream is live, and `&mut self` keeps other calls away from it.
        let status = unsafe { ((*stream).get_schema)(stream, &raw mut schema) };
        self.check(py, status).map(|()| schema)
    }

    pub fn next(&mut self, py: Python) -> PyResult<Option<FFI_ArrowArray>> {
        let mut array = FFI_ArrowArray::empty();
        let (stream, next) = (self.callbacks(py)? as usize, (&raw mut array) as usize);
        // A producer may need the interpreter on another thread.
        // SAFETY: as in `schema`, and `array` outlives the call.
        let status = py
            .detach(|| unsafe { ((*(stream as *mut Callbacks)).get_next)(stream as _, next as _) });
        self.check(py, status)
            .map(|()| (!array.is_released()).then_some(array))
    }

    fn check(&mut self, py: Python, status: c_int) -> PyResult<()> {
        if status == 0 {
            return Ok(());
        }
        let stream = self.callbacks(py)?;
        // SAFETY: as in `schema`. The reason is null, or text that lasts until the next call.
        let reason = unsafe {
            ((*stream).get_last_error)(stream)
                .as_ref()
                .map(|text| CStr::from_ptr(text))
        };
        let reason = reason.unwrap_or(c"no reason given").to_string_lossy();
        Err(PyValueError::new_err(format!(
            "cannot read Arrow data: {reason}"
        )))
    }
}
