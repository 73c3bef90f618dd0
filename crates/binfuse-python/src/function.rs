//! A function and its options, checked when Python names them.

use arrow::datatypes::DataType;
use binfuse::{Choice, Error, Window};
use pyo3::prelude::*;

use crate::raise;

#[pyclass(frozen, module = "binfuse._native")]
pub struct Function(pub binfuse::Function);

#[pymethods]
impl Function {
    /// `word` is the side, closed end, outside or window, and `index_type` an Arrow type's name.
    #[new]
    #[pyo3(signature = (name, word, descending = false, index_type = "Int64", param = None))]
    fn new(
        name: &str,
        word: Option<&str>,
        descending: bool,
        index_type: &str,
        param: Option<f64>,
    ) -> PyResult<Self> {
        let read = || {
            let index_type = || {
                let named = index_type.parse().ok().filter(DataType::is_integer);
                named.ok_or_else(|| {
                    Error::Type(format!(
                        "dtype must be an integer type of up to 64 bits, not {index_type}"
                    ))
                })
            };
            let given = word.unwrap_or("None");
            Ok(match name {
                "searchsorted" => binfuse::Function::SearchSorted {
                    side: Choice::parse(given)?,
                    descending,
                    index_type: index_type()?,
                },
                "bucketize" => binfuse::Function::Bucketize {
                    closed: Choice::parse(given)?,
                    index_type: index_type()?,
                },
                "cut" => binfuse::Function::Cut(Choice::parse(given)?),
                "lookup" => binfuse::Function::Lookup(word.map(Choice::parse).transpose()?),
                "interp" => binfuse::Function::Interp(Choice::parse(given)?),
                _ => binfuse::Function::WindowAt(Window::new(given, param)?),
            })
        };
        read()
            .map(Self)
            .map_err(|error: Error| raise(error.in_function(name)))
    }
}
