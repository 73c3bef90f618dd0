//! The functions for the `datafusion` package.

use std::sync::Arc;

use binfuse_datafusion::foreign;
use datafusion_ffi::udf::FFI_ScalarUDF;
use datafusion_ffi::udwf::FFI_WindowUDF;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

/// Capsules for the scalar functions, and one for `window_weight`.
#[pyfunction]
pub fn datafusion_functions(
    py: Python<'_>,
) -> PyResult<(Vec<Bound<'_, PyCapsule>>, Bound<'_, PyCapsule>)> {
    let scalars = foreign::scalar_functions().into_iter().map(|function| {
        PyCapsule::new_with_value(
            py,
            FFI_ScalarUDF::from(Arc::new(function)),
            c"datafusion_scalar_udf",
        )
    });
    let window = FFI_WindowUDF::from(Arc::new(foreign::window_function()));
    Ok((
        scalars.collect::<PyResult<_>>()?,
        PyCapsule::new_with_value(py, window, c"datafusion_window_udf")?,
    ))
}
