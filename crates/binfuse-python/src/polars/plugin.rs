//! The symbols through which Polars calls an expression plugin.
//!
//! A call names its plan by a key in the keyword arguments. Plans hold their edges, which would
//! otherwise be copied or hashed again and again.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_void};
use std::hash::{BuildHasher, RandomState};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, PoisonError, RwLock, Weak};

use arrow::array::ArrayRef;
use arrow::datatypes::Field;
use binfuse::{Error, Placement, Result};
use binfuse_polars_core::ffi::{self, FFI_ArrowArray, FFI_ArrowSchema};
use binfuse_polars_core::{Column, Plan, message};

const KEY_PREFIX: &str = "binfuse plan ";

static PLANS: RwLock<BTreeMap<u64, Weak<Registered>>> = RwLock::new(BTreeMap::new());

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

pub struct Registered {
    pub plan: Plan,
    pub placement: Placement,
    threads: usize,
    /// Random, so that a key from another process finds nothing.
    id: u64,
}

pub fn register(plan: Plan, placement: Placement, threads: usize) -> Arc<Registered> {
    let id = RandomState::new().hash_one(std::process::id());
    let registered = Arc::new(Registered {
        plan,
        placement,
        threads,
        id,
    });
    PLANS
        .write()
        .unwrap_or_else(PoisonError::into_inner)
        .insert(id, Arc::downgrade(&registered));
    registered
}

impl Registered {
    /// A plan that reads whole columns gets every input imploded, to run on all groups at once.
    fn takes_groups(&self) -> bool {
        self.plan.inputs().any(|(_, is_whole)| is_whole)
    }

    fn field(&self, name: &str) -> Field {
        match self.takes_groups() {
            true => self.plan.field_of_groups(),
            false => self.plan.field().clone(),
        }
        .with_name(name)
    }

    fn run(&self, columns: &[Column]) -> Result<Vec<ArrayRef>> {
        let (plan, placement) = (&self.plan, &self.placement);
        match self.takes_groups() {
            true => Ok(vec![plan.run_groups(columns, placement, self.threads)?]),
            false => plan.run(columns, placement, self.threads),
        }
    }

    pub fn key(&self) -> String {
        format!("{KEY_PREFIX}{:016x}", self.id)
    }

    /// The arguments are pickled, which leaves the key's text as it is.
    fn find(arguments: &[u8]) -> Result<Arc<Self>> {
        let text = String::from_utf8_lossy(arguments);
        let id = text
            .split_once(KEY_PREFIX)
            .and_then(|(_, rest)| u64::from_str_radix(rest.get(..16)?, 16).ok());
        let plans = PLANS.read().unwrap_or_else(PoisonError::into_inner);
        id.and_then(|id| plans.get(&id)?.upgrade()).ok_or_else(|| {
            Error::Invalid(
                "this plan was resolved in another process; send the LazyFrame itself".to_owned(),
            )
        })
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        PLANS
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .remove(&self.id);
    }
}

/// Polars' `SeriesExport`. The receiver takes each array, and then releases the rest.
#[repr(C)]
struct SeriesExport {
    field: *mut FFI_ArrowSchema,
    arrays: *mut *mut FFI_ArrowArray,
    chunks: usize,
    release: Option<unsafe extern "C" fn(*mut SeriesExport)>,
    private_data: *mut c_void,
}

impl Drop for SeriesExport {
    fn drop(&mut self) {
        if let Some(release) = self.release {
            // SAFETY: it has not been released, or this would be `None`.
            unsafe { release(self) }
        }
    }
}

/// Polars' `ColumnExport`. A scalar is a series of one value, which stands for `rows`.
#[repr(C)]
struct ColumnExport {
    series: SeriesExport,
    rows: usize,
    flags: u64,
}

const IS_SCALAR: u64 = 1;

/// What an exported series points into. The receiver has moved the arrays out by the time it is freed.
struct Exported {
    field: FFI_ArrowSchema,
    arrays: Vec<std::mem::ManuallyDrop<FFI_ArrowArray>>,
    pointers: Vec<*mut FFI_ArrowArray>,
}

unsafe extern "C" fn release_exported(series: *mut SeriesExport) {
    // SAFETY: Polars calls this once, on a series that `export` made.
    unsafe {
        drop(Box::from_raw((*series).private_data.cast::<Exported>()));
        (*series).release = None;
    }
}

fn export(field: FFI_ArrowSchema, arrays: Vec<FFI_ArrowArray>) -> SeriesExport {
    let arrays = arrays
        .into_iter()
        .map(std::mem::ManuallyDrop::new)
        .collect();
    let owner = Box::leak(Box::new(Exported {
        field,
        arrays,
        pointers: Vec::new(),
    }));
    owner.pointers = owner
        .arrays
        .iter_mut()
        .map(|array| &raw mut **array)
        .collect();
    SeriesExport {
        field: &raw mut owner.field,
        arrays: owner.pointers.as_mut_ptr(),
        chunks: owner.pointers.len(),
        release: Some(release_exported),
        private_data: std::ptr::from_mut(owner).cast(),
    }
}

/// # Safety
/// The series comes from Polars, and its arrays have not been taken.
unsafe fn import(series: &SeriesExport) -> Result<Column> {
    // SAFETY: as the caller promises.
    unsafe {
        ffi::import(
            &*series.field,
            (0..series.chunks)
                .map(|at| (*series.arrays.add(at)).read())
                .collect(),
        )
    }
}

/// Polars catches no panic, and asks for the message when nothing was returned.
fn report<T>(work: impl FnOnce() -> Result<T>) -> Option<T> {
    let text = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(result)) => return Some(result),
        Ok(Err(error)) => message(&error),
        Err(_) => "binfuse met an internal error".to_owned(),
    };
    LAST_ERROR.set(CString::new(text.replace('\0', "\\0")).unwrap_or_default());
    None
}

#[unsafe(no_mangle)]
extern "C" fn _polars_plugin_get_version() -> u32 {
    1
}

#[unsafe(no_mangle)]
extern "C" fn _polars_plugin_get_last_error_message() -> *const c_char {
    LAST_ERROR.with_borrow(|text| text.as_ptr())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn _polars_plugin_field_fused(
    inputs: *const FFI_ArrowSchema,
    _count: usize,
    out: *mut FFI_ArrowSchema,
    arguments: *const u8,
    arguments_len: usize,
) {
    // SAFETY: Polars passes at least one input, its arguments, and room for the result.
    unsafe {
        let (name, arguments) = (
            (*inputs).name().unwrap_or_default(),
            std::slice::from_raw_parts(arguments, arguments_len),
        );
        let field = || ffi::export_field(&Registered::find(arguments)?.field(name));
        if let Some(field) = report(field) {
            out.write(field);
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn _polars_column_plugin_fused(
    inputs: *const ColumnExport,
    count: usize,
    arguments: *const u8,
    arguments_len: usize,
    out: *mut ColumnExport,
    _context: *const c_void,
) {
    // SAFETY: Polars gives up its inputs, and lends its arguments for the call.
    let (inputs, arguments): (Vec<_>, _) = unsafe {
        (
            (0..count).map(|at| inputs.add(at).read()).collect(),
            std::slice::from_raw_parts(arguments, arguments_len),
        )
    };
    let result = report(|| {
        // Every input is taken before any error can end the call, so that all are released.
        // SAFETY: each is imported once.
        let columns: Vec<_> = inputs
            .iter()
            .map(|input| unsafe { import(&input.series) })
            .collect();
        let registered = Registered::find(arguments)?;
        let read = inputs.iter().zip(registered.plan.inputs());
        let rows = read
            .map(|(input, _)| input.rows)
            .find(|rows| *rows != 1)
            .unwrap_or(1);
        let chunks = registered.run(&columns.into_iter().collect::<Result<Vec<_>>>()?)?;
        let flags = if chunks.iter().map(|chunk| chunk.len()).sum::<usize>() == 1 {
            IS_SCALAR
        } else {
            0
        };
        // SAFETY: an exported series has a field.
        let name = unsafe { (*inputs[0].series.field).name().unwrap_or_default() };
        let field = registered.field(name);
        let arrays = chunks.iter().map(|chunk| ffi::export(chunk, &field));
        let series = export(ffi::export_field(&field)?, arrays.collect::<Result<_>>()?);
        Ok(ColumnExport {
            series,
            rows,
            flags,
        })
    });
    if let Some(result) = result {
        // SAFETY: Polars passes room for the result, holding nothing that needs releasing.
        unsafe { out.write(result) };
    }
}
