//! Plans Polars expressions for `binfuse.polars`.

mod plugin;

use std::ptr::NonNull;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, UInt8Array};
use arrow::buffer::Buffer;
use arrow::ffi::to_ffi;
use binfuse_polars_core::{self as core, Node, Operator, Outcome};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple};

use crate::column::{Column, Edges};
use crate::function::Function;
use crate::{device, raise};

/// An expression's nodes, and the types that Polars has given some of them.
#[pyclass(module = "binfuse._native")]
pub struct Tree(core::Tree);

#[pymethods]
impl Tree {
    /// Each node is a name, its operands and a detail. `literals` is a table of one row.
    #[new]
    fn new(
        nodes: Vec<(String, Vec<usize>, Bound<PyAny>)>,
        literals: Option<&Column>,
        device_name: Option<&str>,
    ) -> PyResult<Self> {
        let nodes = nodes
            .iter()
            .map(|(name, operands, detail)| node(name, operands, detail, literals));
        Ok(Self(core::Tree {
            nodes: nodes.collect::<PyResult<_>>()?,
            device: device(device_name)?,
            ..core::Tree::default()
        }))
    }

    /// Records that Polars computes a node, of the type of `example`.
    fn set_computed(&mut self, node: usize, example: &Column) {
        self.0.computed.insert(node, example.0.field.clone());
    }

    /// A plan and the categories of its codes, or the nodes whose types are needed first, or `None` to leave the node to Polars.
    fn plan<'py>(
        &self,
        py: Python<'py>,
        root: usize,
        has_parent: bool,
        threads: usize,
    ) -> PyResult<Bound<'py, PyAny>> {
        match core::plan(&self.0, root, has_parent).map_err(raise)? {
            Outcome::Native => Ok(py.None().into_bound(py)),
            Outcome::NeedsTypes(nodes) => nodes.into_pyobject(py),
            Outcome::Fused(mut plan) => {
                let categories = plan.take_categories();
                let plan = Plan(plugin::register(*plan, self.0.device.into(), threads));
                Ok((plan, categories).into_pyobject(py)?.into_any())
            }
        }
    }
}

fn node(
    name: &str,
    operands: &[usize],
    detail: &Bound<PyAny>,
    literals: Option<&Column>,
) -> PyResult<Node> {
    let operator = match name {
        "add" => Some(Operator::Add),
        "sub" => Some(Operator::Subtract),
        "mul" => Some(Operator::Multiply),
        "lt" => Some(Operator::Less),
        "le" => Some(Operator::LessOrEqual),
        "gt" => Some(Operator::Greater),
        "ge" => Some(Operator::GreaterOrEqual),
        "eq" => Some(Operator::Equal),
        "ne" => Some(Operator::NotEqual),
        "and_" => Some(Operator::And),
        "or_" => Some(Operator::Or),
        _ => None,
    };
    Ok(match (name, operands) {
        ("column", []) => Node::Column,
        ("unknown", []) => {
            let (is_constant, may_vary) = detail.extract()?;
            Node::Unknown {
                is_constant,
                may_vary,
            }
        }
        ("literal", []) => {
            let (position, is_dynamic): (usize, bool) = detail.extract()?;
            let table = literals.map(|table| (&table.0, table.0.field.data_type()));
            let Some((literals, arrow::datatypes::DataType::Struct(fields))) = table else {
                return Err(PyValueError::new_err("the literals must be a table"));
            };
            let value = core::Column {
                field: fields[position].as_ref().clone().with_name(""),
                chunks: vec![literals.chunks[0].as_struct().column(position).clone()],
            };
            Node::Literal { value, is_dynamic }
        }
        ("list", []) => {
            let (items, is_dynamic): (Bound<PyAny>, bool) = detail.extract()?;
            let (items, prepared) = match items.cast::<Edges>().map(Bound::get) {
                Ok(Edges { prepared, field }) => {
                    let items = core::Column {
                        field: field.clone(),
                        chunks: vec![prepared.values().clone()],
                    };
                    (items, Some(prepared.clone()))
                }
                Err(_) => (items.cast::<Column>()?.get().0.clone(), None),
            };
            Node::List {
                items,
                is_dynamic,
                prepared,
            }
        }
        ("call", _) => Node::Call(
            detail.cast::<Function>()?.get().0.clone(),
            operands.to_vec(),
        ),
        ("when", [pairs @ .., otherwise]) => Node::When(
            pairs
                .as_chunks()
                .0
                .iter()
                .map(|&[when, then]| (when, then))
                .collect(),
            *otherwise,
        ),
        ("cast", [x]) => Node::Cast(*x, detail.str()?.to_cow()?.parse().map_err(raise)?),
        ("invert", [x]) => Node::Not(*x),
        ("neg", [x]) => Node::Negate(*x),
        ("is_null", [x]) => Node::IsNull(*x),
        ("truth", [x]) => Node::Truth(*x),
        (_, [left, right]) => Node::Binary(operator.unwrap_or(Operator::Other), *left, *right),
        _ => return Err(PyValueError::new_err(format!("unknown node {name}"))),
    })
}

/// Whether an expression that prints like this may give other values each time.
#[pyfunction]
pub fn may_vary(text: &str) -> bool {
    core::may_vary(text)
}

/// A fused program that the plugin can run.
#[pyclass(frozen, module = "binfuse._native")]
pub struct Plan(Arc<plugin::Registered>);

#[pymethods]
impl Plan {
    /// The nodes to pass to the plugin, and whether each is taken as one list.
    #[getter]
    fn inputs(&self) -> Vec<(usize, bool)> {
        self.0.plan.inputs().collect()
    }

    /// Whether it fails on some rows and not on others.
    #[getter]
    fn can_fail(&self) -> bool {
        self.0.plan.can_fail()
    }

    /// What the plugin's keyword arguments must contain.
    #[getter]
    fn key(&self) -> String {
        self.0.key()
    }

    /// The rows that have run on a GPU.
    #[getter]
    fn gpu_rows(&self) -> u64 {
        self.0.placement.gpu_rows()
    }

    fn __str__(&self) -> String {
        self.0.plan.describe()
    }

    /// One byte that keeps the plan alive. Passed to the plugin as a literal, it ties the plan to
    /// the query, which may outlive every Python object.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let _ = requested_schema;
        static BYTE: u8 = 0;
        let owner = Arc::new(std::panic::AssertUnwindSafe(self.0.clone()));
        // SAFETY: the byte is static.
        let buffer = unsafe { Buffer::from_custom_allocation(NonNull::from(&BYTE), 1, owner) };
        let token: ArrayRef = Arc::new(UInt8Array::new(buffer.into(), None));
        let (array, schema) = to_ffi(&token.to_data()).map_err(raise)?;
        let schema = PyCapsule::new_with_value(py, schema, c"arrow_schema")?;
        PyTuple::new(
            py,
            [
                schema,
                PyCapsule::new_with_value(py, array, c"arrow_array")?,
            ],
        )
    }
}
