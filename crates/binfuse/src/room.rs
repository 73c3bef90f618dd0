//! Memory that a caller lends for a result, which saves copying it there.

use std::ptr::NonNull;
use std::sync::Arc;

use arrow::buffer::Buffer;

/// A place for the values of a result. See [`Evaluator::evaluate_in`](crate::Evaluator::evaluate_in).
#[derive(Debug)]
pub struct Room(pub(crate) NonNull<[u8]>);

impl Room {
    /// # Safety
    /// The memory may be written and is aligned for the result's type. No input lies in it, and
    /// nothing else uses it or frees it while the result exists.
    pub unsafe fn new(bytes: NonNull<[u8]>) -> Self {
        Self(bytes)
    }

    pub(crate) fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: as the lender promised.
        unsafe { self.0.as_mut() }
    }

    pub(crate) fn into_buffer(self) -> Buffer {
        // SAFETY: the memory outlives the result.
        unsafe { Buffer::from_custom_allocation(self.0.cast(), self.0.len(), Arc::new(())) }
    }
}
