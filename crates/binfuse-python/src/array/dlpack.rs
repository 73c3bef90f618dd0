//! DLPack: borrows other libraries' CUDA arrays, and lends ours.

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;
use std::sync::Arc;

use binfuse::card::{self, Card};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::raise;

const CUDA: i32 = 2;
const READ_ONLY: u64 = 1;

const PLAIN: &CStr = c"dltensor";
const VERSIONED: &CStr = c"dltensor_versioned";

#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    ndim: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

type Deleter = Option<unsafe extern "C" fn(*mut c_void)>;

#[repr(C)]
struct Plain {
    tensor: Tensor,
    context: *mut c_void,
    deleter: Deleter,
}

#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Deleter,
    flags: u64,
    tensor: Tensor,
}

/// An array that its producer keeps for as long as this lives.
#[pyclass(frozen, module = "binfuse._native")]
pub struct Borrowed {
    #[pyo3(get)]
    address: usize,
    /// DLPack's type code, bits and lanes.
    #[pyo3(get)]
    number_type: (u8, u8, u16),
    #[pyo3(get)]
    shape: Vec<i64>,
    /// In elements, or `None` for C order.
    #[pyo3(get)]
    strides: Option<Vec<i64>>,
    #[pyo3(get)]
    is_read_only: bool,
    /// Never marked as used, so that its own destructor returns the array.
    _capsule: Py<PyCapsule>,
}

/// Reads a capsule from `__dlpack__`.
#[pyfunction]
pub fn borrow(capsule: Bound<PyCapsule>) -> PyResult<Borrowed> {
    // SAFETY: a capsule of either name points to that structure, which lives as long as it does.
    unsafe {
        let (tensor, flags) = match capsule.pointer_checked(Some(VERSIONED)) {
            Ok(pointer) => {
                let managed = pointer.cast::<Versioned>().as_ref();
                (&managed.tensor, managed.flags)
            }
            Err(_) => (
                &capsule
                    .pointer_checked(Some(PLAIN))?
                    .cast::<Plain>()
                    .as_ref()
                    .tensor,
                0,
            ),
        };
        let per_axis = |values: *const i64| {
            (0..tensor.ndim as usize)
                .map(|axis| *values.add(axis))
                .collect()
        };
        Ok(Borrowed {
            address: tensor.data as usize + tensor.byte_offset as usize,
            number_type: (tensor.code, tensor.bits, tensor.lanes),
            shape: per_axis(tensor.shape),
            strides: (!tensor.strides.is_null()).then(|| per_axis(tensor.strides)),
            is_read_only: flags & READ_ONLY != 0,
            _capsule: capsule.unbind(),
        })
    }
}

/// Memory on a card.
#[pyclass(frozen, module = "binfuse._native")]
pub struct CardMemory {
    memory: Arc<card::CardMemory>,
    card: i32,
}

/// A lent tensor, and all that it points to.
#[repr(C)]
struct Lent<M> {
    managed: M,
    _keeps: (Arc<card::CardMemory>, Vec<i64>, Vec<i64>),
}

unsafe extern "C" fn delete<M>(lent: *mut c_void) {
    // SAFETY: the borrower calls this once, with the pointer that `lend` leaked.
    drop(unsafe { Box::from_raw(lent.cast::<Lent<M>>()) });
}

/// A borrower renames the capsule, and deletes the tensor itself.
unsafe extern "C" fn delete_if_unused(capsule: *mut pyo3::ffi::PyObject) {
    use pyo3::ffi::{PyCapsule_GetPointer, PyCapsule_IsValid};
    // SAFETY: Python passes the capsule that `lend` made, whose name tells its structure.
    unsafe {
        if PyCapsule_IsValid(capsule, PLAIN.as_ptr()) != 0 {
            delete::<Plain>(PyCapsule_GetPointer(capsule, PLAIN.as_ptr()));
        } else if PyCapsule_IsValid(capsule, VERSIONED.as_ptr()) != 0 {
            delete::<Versioned>(PyCapsule_GetPointer(capsule, VERSIONED.as_ptr()));
        }
    }
}

#[pymethods]
impl CardMemory {
    #[new]
    fn new(py: Python, card: i32, size: usize) -> PyResult<Self> {
        let opened = py.detach(|| Card::open(card as usize)).map_err(raise)?;
        let memory = py
            .detach(|| opened.allocate(size))
            .map_err(|error| PyMemoryError::new_err(error.to_string()))?;
        Ok(Self {
            memory: Arc::new(memory),
            card,
        })
    }

    #[getter]
    fn address(&self) -> u64 {
        self.memory.address()
    }

    /// A capsule for `__dlpack__`, of an array that starts this memory. Strides are in elements.
    fn lend<'py>(
        &self,
        py: Python<'py>,
        number_type: (u8, u8),
        shape: Vec<i64>,
        strides: Vec<i64>,
        versioned: bool,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        fn leak<M>(
            managed: M,
            keeps: (Arc<card::CardMemory>, Vec<i64>, Vec<i64>),
        ) -> NonNull<c_void> {
            NonNull::from(Box::leak(Box::new(Lent {
                managed,
                _keeps: keeps,
            })))
            .cast()
        }
        let tensor = Tensor {
            data: self.memory.address() as *mut c_void,
            device_type: CUDA,
            device_id: self.card,
            ndim: shape.len() as i32,
            code: number_type.0,
            bits: number_type.1,
            lanes: 1,
            shape: shape.as_ptr(),
            strides: strides.as_ptr(),
            byte_offset: 0,
        };
        let (context, keeps) = (std::ptr::null_mut(), (self.memory.clone(), shape, strides));
        let (pointer, name) = match versioned {
            true => (
                leak(
                    Versioned {
                        version: [1, 0],
                        context,
                        deleter: Some(delete::<Versioned>),
                        flags: 0,
                        tensor,
                    },
                    keeps,
                ),
                VERSIONED,
            ),
            false => (
                leak(
                    Plain {
                        tensor,
                        context,
                        deleter: Some(delete::<Plain>),
                    },
                    keeps,
                ),
                PLAIN,
            ),
        };
        // SAFETY: the pointer stays valid until the destructor or the borrower deletes it.
        unsafe {
            PyCapsule::new_with_pointer_and_destructor(py, pointer, name, Some(delete_if_unused))
        }
    }
}
