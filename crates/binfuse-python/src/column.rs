//! Constants from Python: columns, and prepared edges.

use std::ffi::{CStr, c_char, c_int, c_void};

use arrow::datatypes::Field;
use binfuse_polars_core::ffi::{self, FFI_ArrowArray, FFI_ArrowSchema};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList};

use crate::array::{Operand, key};
use crate::raise;

pub const STREAM_CAPSULE: &CStr = c"arrow_array_stream";

/// `ArrowArrayStream`. Arrow's own reader takes only tables, and none of Polars' own types.
#[repr(C)]
struct Stream {
    get_schema: unsafe extern "C" fn(*mut Stream, *mut FFI_ArrowSchema) -> c_int,
    get_next: unsafe extern "C" fn(*mut Stream, *mut FFI_ArrowArray) -> c_int,
    get_last_error: unsafe extern "C" fn(*mut Stream) -> *const c_char,
    release: *const c_void,
}

/// The schema and arrays of an object with `__arrow_c_stream__`.
pub fn read_stream(source: &Bound<PyAny>) -> PyResult<(FFI_ArrowSchema, Vec<FFI_ArrowArray>)> {
    let capsule = source
        .call_method0("__arrow_c_stream__")?
        .cast_into::<PyCapsule>()?;
    let stream = capsule
        .pointer_checked(Some(STREAM_CAPSULE))?
        .cast::<Stream>()
        .as_ptr();
    // SAFETY: a fresh capsule of this name holds a live stream, and releases it when dropped.
    unsafe {
        let check = |status: c_int| {
            let reason = (status != 0).then(|| ((*stream).get_last_error)(stream));
            let text = |reason: *const c_char| {
                if reason.is_null() {
                    c"no reason given"
                } else {
                    CStr::from_ptr(reason)
                }
            };
            reason.map_or(Ok(()), |reason| {
                Err(PyValueError::new_err(format!(
                    "cannot read Arrow data: {}",
                    text(reason).to_string_lossy()
                )))
            })
        };
        let (mut schema, mut arrays) = (FFI_ArrowSchema::empty(), Vec::new());
        check(((*stream).get_schema)(stream, &raw mut schema))?;
        loop {
            let mut array = FFI_ArrowArray::empty();
            // A producer may need the interpreter on another thread.
            let (stream, next) = (stream as usize, (&raw mut array) as usize);
            let status = source
                .py()
                .detach(move || ((*(stream as *mut Stream)).get_next)(stream as _, next as _));
            check(status)?;
            if array.is_released() {
                return Ok((schema, arrays));
            }
            arrays.push(array);
        }
    }
}

/// A Series, or a list of one-dimensional arrays of numbers, which are the fields of a key.
#[pyclass(frozen, module = "binfuse._native")]
pub struct Column(pub binfuse_polars_core::Column);

#[pymethods]
impl Column {
    /// Shares Arrow memory, which never changes, and copies any other.
    #[new]
    fn new(source: &Bound<PyAny>) -> PyResult<Self> {
        if let Ok(fields) = source.cast::<PyList>() {
            let fields = fields
                .iter()
                .map(|field| Operand::new(&field)?.copied().map_err(raise));
            let values = key(fields.collect::<PyResult<_>>()?);
            let field = Field::new("", values.data_type().clone(), true);
            return Ok(Self(binfuse_polars_core::Column {
                field,
                chunks: vec![values],
            }));
        }
        let (schema, arrays) = read_stream(source)?;
        // SAFETY: a stream's arrays are of its schema's type.
        unsafe { ffi::import(&schema, arrays) }
            .map(Self)
            .map_err(raise)
    }
}

/// Checked edges and their indexes.
#[pyclass(frozen, module = "binfuse._native")]
pub struct Edges {
    pub prepared: binfuse::Edges,
    pub field: Field,
}

#[pymethods]
impl Edges {
    #[new]
    fn new(
        py: Python,
        values: &Column,
        sorter: Option<&Column>,
        descending: bool,
    ) -> PyResult<Self> {
        let prepared = py.detach(|| {
            let sorter = sorter.map(|sorter| sorter.0.joined()).transpose()?;
            binfuse::Edges::new(values.0.joined()?, sorter, descending)
        });
        Ok(Self {
            prepared: prepared
                .map_err(|error| raise(binfuse_polars_core::with_names(error, &values.0.field)))?,
            field: values.0.field.clone(),
        })
    }
}
