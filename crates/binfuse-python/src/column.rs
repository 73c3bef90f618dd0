//! Constants from Python: columns, and prepared edges.

use arrow::datatypes::Field;
use binfuse_polars_core::ffi;
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::array::{Operand, key};
use crate::raise;
use crate::stream::ArrowStream;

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
        let (py, mut stream) = (source.py(), ArrowStream::open(source)?);
        let schema = stream.schema(py)?;
        let arrays = std::iter::from_fn(|| stream.next(py).transpose()).collect::<PyResult<_>>()?;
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
