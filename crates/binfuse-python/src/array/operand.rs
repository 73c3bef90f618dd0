//! An N-dimensional array of numbers from Python, on the host or on a card.

use std::ffi::CStr;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use binfuse::Result;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::{ffi, intern};

use super::strided::View;

pub struct Operand {
    pub address: usize,
    /// Booleans are `UInt8`.
    pub data_type: DataType,
    pub is_swapped: bool,
    pub shape: Vec<usize>,
    /// In bytes.
    pub strides: Vec<isize>,
    /// The number of the card that holds it.
    pub card: Option<usize>,
    /// Keeps host memory in place. For a card, the caller keeps the array.
    _buffer: Option<Exported>,
}

/// A buffer that is being read. PyO3's own refuses arrays with no axes.
struct Exported(Box<ffi::Py_buffer>);

impl Exported {
    fn new(array: &Bound<PyAny>) -> PyResult<Self> {
        let mut view = Box::new(ffi::Py_buffer::new());
        // SAFETY: the object is alive, and the view stays at its address until it is released.
        match unsafe {
            ffi::PyObject_GetBuffer(array.as_ptr(), &raw mut *view, ffi::PyBUF_RECORDS_RO)
        } {
            0 => Ok(Self(view)),
            _ => Err(PyErr::fetch(array.py())),
        }
    }
}

impl Drop for Exported {
    fn drop(&mut self) {
        // SAFETY: it was filled by `new`, and cannot leave the thread that holds the interpreter.
        unsafe { ffi::PyBuffer_Release(&raw mut *self.0) }
    }
}

fn number_type(kind: char, width: usize) -> PyResult<DataType> {
    use DataType::*;
    let widths = match kind {
        'i' => [Int8, Int16, Int32, Int64],
        'u' | 'b' => [UInt8, UInt16, UInt32, UInt64],
        'f' => [Null, Float16, Float32, Float64],
        _ => [Null, Null, Null, Null],
    };
    let found = widths
        .into_iter()
        .find(|data_type| data_type.primitive_width() == Some(width));
    found.ok_or_else(|| PyTypeError::new_err("expected an array of booleans, integers or floats"))
}

impl Operand {
    /// From an object with the buffer protocol, or from the package's description of a CUDA array.
    pub fn new(array: &Bound<PyAny>) -> PyResult<Self> {
        let py = array.py();
        if array.is_instance_of::<pyo3::types::PyTuple>() {
            let (card, address, dtype, shape, strides): (usize, usize, Bound<PyAny>, _, _) =
                array.extract()?;
            let (kind, width) = (
                dtype.getattr(intern!(py, "kind"))?,
                dtype.getattr(intern!(py, "itemsize"))?,
            );
            let data_type = number_type(kind.extract()?, width.extract()?)?;
            return Ok(Self {
                address,
                data_type,
                is_swapped: false,
                shape,
                strides,
                card: Some(card),
                _buffer: None,
            });
        }
        let buffer = Exported::new(array)?;
        let (view, axes) = (&*buffer.0, 0..buffer.0.ndim as usize);
        // SAFETY: a format, and a length and stride for each axis, were asked for.
        let (format, (shape, strides)) = unsafe {
            let axis = |axis| (*view.shape.add(axis) as usize, *view.strides.add(axis));
            (
                CStr::from_ptr(view.format).to_bytes(),
                axes.map(axis).unzip(),
            )
        };
        let kind = match format.last() {
            Some(b'b' | b'h' | b'i' | b'l' | b'q' | b'n') => 'i',
            Some(b'?' | b'B' | b'H' | b'I' | b'L' | b'Q' | b'N') => 'u',
            Some(b'e' | b'f' | b'd') if !format.contains(&b'Z') => 'f',
            _ => ' ',
        };
        let foreign_order = if cfg!(target_endian = "little") {
            b'>'
        } else {
            b'<'
        };
        Ok(Self {
            address: view.buf as usize,
            data_type: number_type(kind, view.itemsize as usize)?,
            is_swapped: format[0] == foreign_order,
            shape,
            strides,
            card: None,
            _buffer: Some(buffer),
        })
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Its axes in the order that follows it through memory, unless they must be `in_c_order`.
    pub fn axis_order(&self, in_c_order: bool) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.shape.len()).collect();
        if !in_c_order {
            order.sort_by_key(|axis| std::cmp::Reverse(self.strides[*axis].unsigned_abs()));
        }
        order
    }

    /// Its elements, broadcast to `shape` and visited with the axes in `order`.
    pub fn view(&self, shape: &[usize], order: &[usize]) -> View {
        let missing = shape.len() - self.shape.len();
        let stride = |axis: usize| match axis.checked_sub(missing) {
            Some(own) if self.shape[own] != 1 => self.strides[own],
            _ => 0,
        };
        View::new(self, order.iter().map(|&axis| (shape[axis], stride(axis))))
    }

    /// Its elements in C order.
    pub fn flat(&self) -> View {
        View::new(
            self,
            self.shape.iter().copied().zip(self.strides.iter().copied()),
        )
    }

    /// Its elements in C order, in memory of their own.
    pub fn copied(&self) -> Result<ArrayRef> {
        // SAFETY: `self` keeps the memory in place.
        unsafe { self.flat().copy(0..self.len()) }
    }
}
