//! Turns an expression and one batch of its inputs into a program, and its outputs into arrays.
//!
//! A node becomes up to three things for each row: a value, whether it is valid, and whether it
//! has failed. A choice blends all three, and a failure is raised only if it reaches an output.
//! That is how a branch that is not taken cannot fail, although every row computes it.

mod faults;
mod gather;
mod operators;
mod overflow;
mod results;
mod reuse;
mod value;
mod wide;

use arrow::array::{ArrayRef, new_null_array};
use binfuse_plan::expression::{Constant, Node, NodeId};
use binfuse_plan::program::{Builder, Slot};

pub(crate) use faults::Faults;
pub(crate) use results::{Fault, Lowered};
pub(crate) use reuse::Reusable;
pub(crate) use value::{Data, Value};

use crate::edges::{Lists, Ties};
use crate::{Evaluator, Expression, Input, Placement, Result, functions};

pub(crate) struct Lowering<'a> {
    pub code: Builder,
    pub evaluator: &'a Evaluator,
    pub expression: &'a Expression,
    inputs: &'a [Input],
    pub rows: usize,
    pub placement: &'a Placement,
    values: Vec<Option<Value>>,
    /// List operands and the searches done ahead of the program, so that calls share them.
    lists: Vec<(NodeId, Option<Lists>)>,
    pub positions: Vec<((NodeId, u64, Ties), Slot)>,
    /// The arrays that wide values point into.
    wide_sources: Vec<Input>,
    causes: Vec<faults::Cause>,
    /// What [`Reusable`] needs to know: the leaves that became values, in order, and whether
    /// anything else was taken from the batch.
    leaves_read: Vec<NodeId>,
    has_read_rows: bool,
}

impl<'a> Lowering<'a> {
    pub(crate) fn new(
        evaluator: &'a Evaluator,
        expression: &'a Expression,
        inputs: &'a [Input],
        rows: usize,
        placement: &'a Placement,
    ) -> Self {
        Self {
            code: Builder::default(),
            evaluator,
            expression,
            inputs,
            rows,
            placement,
            values: expression.nodes().map(|_| None).collect(),
            lists: Vec::new(),
            positions: Vec::new(),
            wide_sources: Vec::new(),
            causes: Vec::new(),
            leaves_read: Vec::new(),
            has_read_rows: false,
        }
    }

    /// Lowers every node in order, so that nothing recurses however deep the expression is.
    fn lower_all(&mut self) {
        for (id, node) in self.expression.nodes() {
            let lowered = match node {
                Node::Input(_) | Node::Literal(_) => continue,
                Node::Call(function, operands) => functions::lower(self, id, function, operands)
                    .map_err(|error| error.in_function(function.name())),
                operator => self.operator(id, operator),
            };
            // Bad edges fail every row, which is no failure if no row takes this branch.
            self.values[id.0] = Some(lowered.unwrap_or_else(|error| {
                let (null, all_rows) = (self.null(id), self.code.constant(true));
                let faults = self.fault(all_rows, Vec::new(), move |_, _| error.clone());
                Value { faults, ..null }
            }));
        }
    }

    fn leaf(&self, id: NodeId) -> Option<Input> {
        match self.expression.node(id) {
            Node::Input(number) => Some(self.inputs[*number].clone()),
            Node::Literal(Constant(value)) => Some(Input::Scalar(value.clone())),
            _ => None,
        }
    }

    /// An earlier node.
    pub(crate) fn value(&mut self, id: NodeId) -> Value {
        if let Some(value) = &self.values[id.0] {
            return value.clone();
        }
        let value = match self.leaf(id) {
            Some(input) => self.read(&input),
            None => unreachable!("operands come before their readers"),
        };
        self.leaves_read.push(id);
        self.values[id.0].insert(value).clone()
    }

    /// A null of a node's type.
    pub(crate) fn null(&mut self, id: NodeId) -> Value {
        self.read(&Input::Scalar(new_null_array(
            self.expression.data_type(id),
            1,
        )))
    }

    /// A node as an array, for work that happens before the program runs. Anything but a leaf is
    /// evaluated for all rows by a program of its own.
    pub(crate) fn array(&mut self, id: NodeId) -> Result<Input> {
        let leaf = self.leaf(id);
        self.has_read_rows |= !matches!(leaf, Some(Input::Scalar(_)));
        if let Some(input) = leaf {
            return Ok(input);
        }
        let (part, numbers) = self.expression.part(&[id]);
        let inputs: Vec<_> = numbers
            .into_iter()
            .map(|number| self.inputs[number].clone())
            .collect();
        let mut columns = self
            .evaluator
            .evaluate(&part, &inputs, self.rows, self.placement)?;
        Ok(Input::Column(columns.swap_remove(0)))
    }

    /// A node as an array with a value for each row.
    pub(crate) fn column(&mut self, id: NodeId) -> Result<ArrayRef> {
        self.has_read_rows = true;
        self.array(id)?.to_column(self.rows)
    }

    /// A node as lists, or `None` if it is null on every row.
    pub(crate) fn lists(&mut self, name: &'static str, id: NodeId) -> Result<Option<Lists>> {
        if let Some((_, known)) = self.lists.iter().find(|(known, _)| *known == id) {
            return Ok(known.clone().map(|lists| Lists { name, ..lists }));
        }
        let lists = Lists::new(name, &self.array(id)?, &self.evaluator.cache)?;
        self.lists.push((id, lists.clone()));
        Ok(lists)
    }
}
