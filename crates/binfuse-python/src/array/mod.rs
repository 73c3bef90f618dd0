//! The flat work behind `binfuse.array`. The package has already checked shapes and devices,
//! and that each output may be written and overlaps no input.

pub mod card;
pub mod dlpack;
mod job;
mod memory;
mod operand;
mod strided;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use arrow::array::{Int32Array, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use binfuse::card::Card;
use binfuse::expression::{Arithmetic, Builder, NodeId};
use binfuse::{
    Choice, Error, Evaluator, Expression, Function, NanOrder, Relation, Result, Window, lists,
};
use pyo3::prelude::*;

pub use job::key;
pub use memory::HostMemory;
pub use operand::Operand;

use crate::column::Edges;
use crate::raise;
use job::{Job, Source};

fn operands(arrays: &Bound<PyAny>) -> PyResult<Vec<Operand>> {
    arrays
        .try_iter()?
        .map(|array| Operand::new(&array?))
        .collect()
}

/// An expression, with an evaluator for calls that have no edges to keep.
struct Compiled {
    expression: Expression,
    evaluator: Evaluator,
}

/// What `build` makes of a node for each source. Building takes as long as the rest of a small
/// call, so each thread remembers it by the types involved and the `options`.
fn compiled(
    options: (&'static str, Option<Function>),
    sources: &[Source],
    out: &DataType,
    build: impl FnOnce(&mut Builder, Vec<NodeId>) -> Result<NodeId>,
) -> Result<Rc<Compiled>> {
    const REMEMBERED: usize = 16;
    type Key = ((&'static str, Option<Function>), Vec<DataType>);
    thread_local! {
        static RECENT: RefCell<Vec<(Key, Rc<Compiled>)>> = RefCell::default();
    }
    let types = sources
        .iter()
        .map(Source::data_type)
        .chain([Ok(out.clone())]);
    let key = (options, types.collect::<Result<Vec<_>>>()?);
    RECENT.with_borrow_mut(|recent| {
        if let Some((_, known)) = recent.iter().find(|(known, _)| *known == key) {
            return Ok(known.clone());
        }
        let mut builder = Builder::default();
        let nodes = (0..sources.len())
            .map(|number| builder.input(number, key.1[number].clone()))
            .collect();
        let result = build(&mut builder, nodes)?;
        let compiled = Rc::new(Compiled {
            expression: builder.finish(&[result]).0,
            evaluator: Evaluator::default(),
        });
        recent.truncate(REMEMBERED - 1);
        recent.insert(0, (key, compiled.clone()));
        Ok(compiled)
    })
}

fn unsupported() -> Error {
    Error::Type("these types cannot be combined".to_owned())
}

/// `x` and `edges` are lists of a key's fields, or `edges` is prepared. If `is_time`, the least
/// integer in `x` goes last, and all others one lower, as the package has done to the edges.
#[pyfunction]
#[expect(
    clippy::too_many_arguments,
    reason = "keywords or a struct would slow small calls"
)]
pub fn search(
    py: Python,
    x: &Bound<PyAny>,
    edges: &Bound<PyAny>,
    sorter: Option<&Bound<PyAny>>,
    out: &Bound<PyAny>,
    side: &str,
    descending: bool,
    assume_sorted: bool,
    is_time: bool,
    device: Option<&str>,
) -> PyResult<()> {
    let evaluator = if assume_sorted {
        Evaluator::assuming_sorted()
    } else {
        Evaluator::default()
    };
    let prepared = edges
        .cast::<Edges>()
        .ok()
        .map(|edges| &edges.get().prepared);
    let edges = if prepared.is_some() {
        Vec::new()
    } else {
        operands(edges)?
    };
    let (x, sorter) = (operands(x)?, sorter.map(Operand::new).transpose()?);
    let is_batched = edges.first().is_some_and(|edges| edges.shape.len() > 1);
    let job = Job::new(out, device, is_batched)?;

    let list = |fields: &[Operand]| {
        // SAFETY: the operands outlive the evaluator, which alone could keep the items.
        let items = fields
            .iter()
            .map(|field| unsafe { field.flat().read(0..field.len()) });
        let items = key(items.collect::<Result<_>>()?);
        match (fields[0].shape.last(), job.out.shape.last()) {
            (Some(&len), Some(&repeats)) if is_batched => Ok(Source::Batches {
                items,
                len,
                repeats,
            }),
            _ => lists::of(items).map(Source::Scalar),
        }
    };
    let build = || {
        let edges = match prepared {
            Some(prepared) => {
                evaluator.adopt(prepared);
                Source::Scalar(lists::of(prepared.values().clone())?)
            }
            None => list(&edges)?,
        };
        let mut sources = vec![job.source(&x)?, edges];
        sources.extend(
            sorter
                .as_ref()
                .map(|sorter| list(std::slice::from_ref(sorter)))
                .transpose()?,
        );
        let function = Function::SearchSorted {
            side: Choice::parse(side)?,
            descending,
            index_type: job.out.data_type.clone(),
        };
        let options = (
            if is_time { "times" } else { "numbers" },
            Some(function.clone()),
        );
        let compiled = compiled(
            options,
            &sources,
            &job.out.data_type,
            |builder, mut nodes| {
                if is_time {
                    let one = builder.literal(Arc::new(Int64Array::from(vec![1])));
                    nodes[0] = builder
                        .arithmetic(Arithmetic::Subtract, nodes[0], one)
                        .ok_or_else(unsupported)?;
                }
                builder.call(function, nodes)
            },
        );
        Ok((compiled?, sources))
    };
    let (compiled, sources) = build().map_err(|error: Error| raise(error))?;
    // SAFETY: `x` keeps the memory, and the package gave the output its shape.
    unsafe {
        job.run(
            py,
            &evaluator,
            &compiled.expression,
            &sources,
            None,
            edges.first().map_or(0, Operand::len),
        )
    }
}

/// `a` where `condition` is not zero and `b` elsewhere, each converted to the output's type.
#[pyfunction]
pub fn select(
    py: Python,
    arrays: &Bound<PyAny>,
    out: &Bound<PyAny>,
    device: Option<&str>,
) -> PyResult<()> {
    let (arrays, job) = (operands(arrays)?, Job::new(out, device, false)?);
    let build = || {
        let sources: Vec<_> = arrays
            .chunks(1)
            .map(|array| job.source(array))
            .collect::<Result<_>>()?;
        let compiled = compiled(
            ("where", None),
            &sources,
            &job.out.data_type,
            |builder, nodes| {
                let zero = cast(&Int32Array::from(vec![0]), builder.data_type(nodes[0]))?;
                let zero = builder.literal(zero);
                let mut choose = || {
                    let is_zero =
                        builder.compare(Relation::Equal, NanOrder::Unordered, nodes[0], zero)?;
                    let (a, b) = (
                        builder.cast(nodes[1], &job.out.data_type)?,
                        builder.cast(nodes[2], &job.out.data_type)?,
                    );
                    builder.case(&[(is_zero, b)], a)
                };
                choose().ok_or_else(unsupported)
            },
        );
        Ok((compiled?, sources))
    };
    let (compiled, sources) = build().map_err(|error: Error| raise(error))?;
    // SAFETY: `arrays` keeps the memory, and the package broadcast their shapes into the output's.
    unsafe {
        job.run(
            py,
            &compiled.evaluator,
            &compiled.expression,
            &sources,
            None,
            0,
        )
    }
}

/// Writes samples of a window of length `n`, from `first` on, to `out`, and to `mirror` too.
#[pyfunction]
pub fn fill_window(
    py: Python,
    function: &crate::function::Function,
    n: i128,
    first: i64,
    out: &Bound<PyAny>,
    mirror: Option<&Bound<PyAny>>,
    device: Option<&str>,
) -> PyResult<()> {
    let (job, mirror) = (
        Job::new(out, device, false)?,
        mirror.map(Operand::new).transpose()?,
    );
    let length = Window::checked_length(n).map_err(raise)? as i64;
    let sources = [
        Source::Numbers { first },
        Source::Scalar(Arc::new(Int64Array::from(vec![length]))),
    ];
    let compiled = compiled(
        ("window", Some(function.0.clone())),
        &sources,
        &job.out.data_type,
        |builder, nodes| {
            let samples = builder.call(function.0.clone(), nodes)?;
            builder
                .cast(samples, &job.out.data_type)
                .ok_or_else(unsupported)
        },
    );
    let compiled = compiled.map_err(raise)?;
    // SAFETY: `mirror` keeps its memory, and the package made it as long as the output.
    unsafe {
        job.run(
            py,
            &compiled.evaluator,
            &compiled.expression,
            &sources,
            mirror.as_ref(),
            0,
        )
    }
}

/// Copies an array on a card into a new C-ordered array of the same shape and type.
#[pyfunction]
pub fn download(py: Python, array: &Bound<PyAny>, out: &Bound<PyAny>) -> PyResult<()> {
    let (array, out) = (Operand::new(array)?, Operand::new(out)?);
    let (number, array, address) = (array.card.unwrap_or(0), array.flat().on_card(), out.address);
    let size = out.len() * array.width;
    // SAFETY: `out` keeps this many bytes, and the package holds the array on the card.
    py.detach(|| unsafe {
        Card::open(number)?.read(
            &array,
            std::slice::from_raw_parts_mut(address as *mut u8, size),
        )
    })
    .map_err(raise)
}
