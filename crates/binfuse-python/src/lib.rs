//! `binfuse._native`: what the Python package cannot do in Python.

mod array;
mod column;
mod function;
mod polars;
#[cfg(feature = "sql")]
mod sql;
mod stream;

use binfuse::{Device, Error};
use pyo3::exceptions::{PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;

/// Results are freed and made again at once. This keeps their pages, where the system's allocator
/// would return them and fault them back in.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn raise(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    let message = binfuse_polars_core::message(&error);
    match error {
        Error::Type(_) => PyTypeError::new_err(message),
        Error::Device(_) => PyRuntimeError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}

/// The named device, or else the one in `BINFUSE_DEVICE`.
fn device(name: Option<&str>) -> PyResult<Device> {
    name.map_or_else(Device::from_environment, str::parse)
        .map_err(raise)
}

/// The full name of a device, such as `cuda:0`.
#[pyfunction]
fn device_name(name: Option<&str>) -> PyResult<String> {
    Ok(device(name)?.to_string())
}

/// The names of the devices that can be used.
#[pyfunction]
fn devices(py: Python) -> Vec<String> {
    let usable = py
        .detach(binfuse::devices)
        .into_iter()
        .filter(|(_, status)| status.is_ok());
    usable.map(|(device, _)| device.to_string()).collect()
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::array::card::search_on_card;
    #[pymodule_export]
    use super::array::dlpack::{Borrowed, CardMemory, borrow};
    #[pymodule_export]
    use super::array::{HostMemory, download, fill_window, search, select};
    #[pymodule_export]
    use super::column::{Column, Edges};
    #[pymodule_export]
    use super::function::Function;
    #[pymodule_export]
    use super::polars::{Plan, Tree, may_vary};
    #[cfg(feature = "sql")]
    #[pymodule_export]
    use super::sql::{Rows, Session, datafusion_functions, remove_leftovers};
    #[pymodule_export]
    use super::{device_name, devices};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
