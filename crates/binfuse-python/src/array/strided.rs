//! Reads and writes stretches of an array with any strides, alignment and byte order.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use arrow::array::{Array, ArrayData, ArrayRef, make_array};
use arrow::buffer::Buffer;
use arrow::datatypes::DataType;
use binfuse::card::Strided;
use binfuse::{Error, Result, Room};

use super::Operand;

/// An array as a sequence of rows, with the last axis fastest. It does not keep its memory.
pub struct View {
    pub data_type: DataType,
    address: usize,
    width: usize,
    is_swapped: bool,
    /// Lengths and strides. There is at least one, and none could be merged with its neighbour.
    axes: Vec<(usize, isize)>,
}

impl View {
    pub fn new(array: &Operand, axes: impl Iterator<Item = (usize, isize)>) -> Self {
        let width = array.data_type.primitive_width().unwrap_or(1);
        let mut merged: Vec<(usize, isize)> = Vec::new();
        for (len, stride) in axes.filter(|(len, _)| *len != 1) {
            match merged.last_mut() {
                Some(outer) if outer.1 == stride * len as isize => *outer = (outer.0 * len, stride),
                _ => merged.push((len, stride)),
            }
        }
        if merged.is_empty() {
            merged.push((1, width as isize));
        }
        Self {
            data_type: array.data_type.clone(),
            address: array.address,
            width,
            is_swapped: array.is_swapped,
            axes: merged,
        }
    }

    /// The same array, as a card sees it.
    pub fn on_card(&self) -> Strided {
        Strided {
            address: self.address as u64,
            width: self.width,
            axes: self.axes.clone(),
        }
    }

    /// Visits each run of rows along the last axis: its address, its offset in `rows`, and its length.
    fn runs(&self, rows: Range<usize>, mut visit: impl FnMut(*mut u8, usize, usize)) {
        let mut row = rows.start;
        while row < rows.end {
            let (mut rest, mut offset) = (row, 0);
            for (len, stride) in self.axes.iter().rev() {
                offset += (rest % len) as isize * stride;
                rest /= len;
            }
            let inner = self.axes[self.axes.len() - 1].0;
            let len = (inner - row % inner).min(rows.end - row);
            visit(
                self.address.wrapping_add_signed(offset) as *mut u8,
                row - rows.start,
                len,
            );
            row += len;
        }
    }

    /// Moves rows between this array and packed memory.
    ///
    /// # Safety
    /// The array's memory is in place, `rows` is within it, and `packed` has room for them.
    unsafe fn transfer(&self, rows: Range<usize>, packed: *mut u8, packs: bool) {
        let (width, stride) = (self.width, self.axes[self.axes.len() - 1].1);
        self.runs(rows, |run, done, len| {
            let ends = [
                (run, stride),
                (packed.wrapping_add(done * width), width as isize),
            ];
            let [from, to] = if packs { ends } else { [ends[1], ends[0]] };
            // SAFETY: the run is within the array, and its place within `packed`.
            unsafe {
                match width {
                    _ if stride == width as isize && !self.is_swapped => {
                        to.0.copy_from_nonoverlapping(from.0, len * width)
                    }
                    1 => move_each::<1>(from, to, len, false),
                    2 => move_each::<2>(from, to, len, self.is_swapped),
                    4 => move_each::<4>(from, to, len, self.is_swapped),
                    _ => move_each::<8>(from, to, len, self.is_swapped),
                }
            }
        });
    }

    /// The address of a row, if the rows lie as Arrow's do.
    fn packed(&self, row: usize) -> Option<NonNull<u8>> {
        let is_packed = matches!(self.axes[..], [(_, stride)] if stride == self.width as isize);
        NonNull::new((self.address + row * self.width) as *mut u8)
            .filter(|_| is_packed && !self.is_swapped && self.address.is_multiple_of(self.width))
    }

    /// Some rows as a place to compute in, if they lie as Arrow's do.
    ///
    /// # Safety
    /// As for [`Room::new`], and `rows` is within the array.
    pub unsafe fn room(&self, rows: Range<usize>) -> Option<Room> {
        let bytes =
            NonNull::slice_from_raw_parts(self.packed(rows.start)?, rows.len() * self.width);
        // SAFETY: as the caller promises, and it is aligned.
        Some(unsafe { Room::new(bytes) })
    }

    fn wrap(&self, buffer: Buffer, len: usize) -> Result<ArrayRef> {
        Ok(make_array(
            ArrayData::builder(self.data_type.clone())
                .len(len)
                .add_buffer(buffer)
                .build()?,
        ))
    }

    /// Some rows, in memory of their own.
    ///
    /// # Safety
    /// The array's memory is in place on the host, and `rows` is within it.
    pub unsafe fn copy(&self, rows: Range<usize>) -> Result<ArrayRef> {
        let words = rows
            .len()
            .saturating_mul(self.width)
            .div_ceil(size_of::<u64>());
        let mut packed: Vec<u64> = bytemuck::try_zeroed_vec(words).map_err(|()| {
            Error::Invalid(format!("there is no memory to copy {} values", rows.len()))
        })?;
        // SAFETY: as the caller promises, and `packed` has room.
        unsafe { self.transfer(rows.clone(), packed.as_mut_ptr().cast(), true) };
        self.wrap(Buffer::from_vec(packed), rows.len())
    }

    /// Some rows, without a copy if they lie as Arrow's do.
    ///
    /// # Safety
    /// As for [`View::copy`], and the memory outlives the result.
    pub unsafe fn read(&self, rows: Range<usize>) -> Result<ArrayRef> {
        // SAFETY: as the caller promises.
        unsafe {
            match self.packed(rows.start) {
                Some(start) => self.wrap(
                    Buffer::from_custom_allocation(start, rows.len() * self.width, Arc::new(())),
                    rows.len(),
                ),
                None => self.copy(rows),
            }
        }
    }

    /// Writes values of this array's width, from row `start` on, unless they were computed there.
    ///
    /// # Safety
    /// The array's memory is in place on the host and may be written, and the rows are within it.
    pub unsafe fn write(&self, start: usize, values: &dyn Array) {
        let data = values.to_data();
        let bytes = &data.buffers()[0][data.offset() * self.width..][..data.len() * self.width];
        if self
            .packed(start)
            .is_some_and(|own| own.as_ptr().cast_const() == bytes.as_ptr())
        {
            return;
        }
        // SAFETY: as the caller promises. The bytes are only read.
        unsafe { self.transfer(start..start + data.len(), bytes.as_ptr().cast_mut(), false) }
    }
}

/// # Safety
/// Both ends, an address and a stride, lead to `len` elements.
unsafe fn move_each<const WIDTH: usize>(
    from: (*mut u8, isize),
    to: (*mut u8, isize),
    len: usize,
    swaps: bool,
) {
    for at in 0..len as isize {
        // SAFETY: as the caller promises. Arrays of bytes need no alignment.
        unsafe {
            let mut value = from.0.offset(at * from.1).cast::<[u8; WIDTH]>().read();
            if swaps {
                value.reverse();
            }
            to.0.offset(at * to.1).cast::<[u8; WIDTH]>().write(value);
        }
    }
}
