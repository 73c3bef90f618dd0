//! Decides how much of a tree becomes one program, and builds it.

mod call;

use std::collections::{BTreeSet, HashMap};

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Float64Type};
use binfuse::expression::{self, Arithmetic, Builder, NodeId};
use binfuse::types::Family;
use binfuse::{Device, Error, Evaluator, NanOrder, Relation, Result};

use crate::guard::tests_above;
use crate::layout::{plain, program_type};
use crate::plan::{Plan, Source};
use crate::typing::{Kind, of_operator, supertype};
use crate::{Node, Operator, Tree};

/// What a front end does with a node.
pub enum Outcome {
    /// Call this with its inputs.
    Fused(Box<Plan>),
    /// Have Polars apply the node's own operator, and plan each operand.
    Native,
    /// Plan these nodes, add their types to [`Tree::computed`], and ask again.
    NeedsTypes(Vec<usize>),
}

/// Plans a node. One that `has_parent` is an operand of an operator that Polars keeps.
pub fn plan(tree: &Tree, root: usize, has_parent: bool) -> Result<Outcome> {
    let mut refused = BTreeSet::new();
    loop {
        let mut planner = Planner::new(tree, root, &refused);
        match planner.plan(has_parent) {
            // What Polars keeps runs on the CPU, but a missing device is an error all the same.
            Ok(Outcome::Native) => return tree.device.open().map(|()| Outcome::Native),
            Ok(outcome) => return Ok(outcome),
            Err(Stop::Error(error)) => return Err(error),
            Err(Stop::Refuse(node)) if refused.insert(node) => {}
            Err(Stop::Refuse(node)) => return Ok(Outcome::NeedsTypes(vec![node])),
        }
    }
}

enum Stop {
    /// This node stays with Polars, after all.
    Refuse(usize),
    Error(Error),
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

struct Planner<'t> {
    tree: &'t Tree,
    root: usize,
    refused: &'t BTreeSet<usize>,
    builder: Builder,
    kinds: HashMap<usize, Kind>,
    built: HashMap<usize, NodeId>,
    sources: Vec<Source>,
    evaluator: Evaluator,
    /// Whether a call can fail before the program runs.
    fails_early: bool,
    enums: Vec<(&'static str, Option<Field>)>,
}

impl<'t> Planner<'t> {
    fn new(tree: &'t Tree, root: usize, refused: &'t BTreeSet<usize>) -> Self {
        Self {
            tree,
            root,
            refused,
            builder: Builder::default(),
            kinds: HashMap::new(),
            built: HashMap::new(),
            sources: Vec::new(),
            evaluator: Evaluator::default(),
            fails_early: false,
            enums: Vec::new(),
        }
    }

    fn is_input(&self, id: usize) -> bool {
        self.tree.computed.contains_key(&id)
    }

    fn plan(&mut self, has_parent: bool) -> Result<Outcome, Stop> {
        let mut needed = Vec::new();
        for id in self.tree.reach(self.root, |id| !self.is_input(id)) {
            let node = &self.tree.nodes[id];
            if !self.is_input(id)
                && !node
                    .operands()
                    .iter()
                    .all(|operand| self.kinds.contains_key(operand))
            {
                continue;
            }
            match self.visit(id, node, &mut needed)? {
                Some(kind) => drop(self.kinds.insert(id, kind)),
                None if id == self.root && needed.is_empty() => return Ok(Outcome::Native),
                None if matches!(node, Node::Call(..)) => {}
                None => needed.push(id),
            }
        }
        if !needed.is_empty() {
            needed.sort_unstable();
            needed.dedup();
            return Ok(Outcome::NeedsTypes(needed));
        }
        // A program has a fixed type, which could change that of its parent.
        if has_parent && !matches!(self.kinds[&self.root], Kind::Fixed(_)) {
            return Ok(Outcome::Native);
        }
        let field = self.field(self.root);
        let Some(output) = self.value(self.root, &field)? else {
            return Ok(Outcome::Native);
        };
        let (expression, inputs) = self.builder.finish(&[output]);
        if !gains_from_fusion(&expression, self.tree.device) {
            return Ok(Outcome::Native);
        }
        let can_fail = self.fails_early || self.builder.can_fail(output);
        let guard = if can_fail {
            tests_above(self.tree, self.root)
        } else {
            Vec::new()
        };
        let conditions = guard.iter().map(|test| test.condition);
        needed.extend(conditions.filter(|id| !self.is_input(*id)));
        if !needed.is_empty() {
            return Ok(Outcome::NeedsTypes(needed));
        }
        let sources = inputs
            .into_iter()
            .map(|number| self.sources[number].clone())
            .collect();
        let plan = Plan {
            expression,
            sources,
            field,
            evaluator: std::mem::take(&mut self.evaluator),
            can_fail,
            guard,
            enums: std::mem::take(&mut self.enums),
        };
        Ok(Outcome::Fused(Box::new(plan)))
    }

    /// Types a node whose operands are typed, and builds it if its type is fixed.
    fn visit(
        &mut self,
        id: usize,
        node: &Node,
        needed: &mut Vec<usize>,
    ) -> Result<Option<Kind>, Stop> {
        if let Some(field) = self.tree.computed.get(&id) {
            return Ok(Some(Kind::Fixed(field.clone().with_name(""))));
        }
        let kind = match node {
            Node::Literal {
                value,
                is_dynamic: true,
            } if value.field.data_type().is_floating() => Kind::Float,
            Node::Literal {
                is_dynamic: true, ..
            } => Kind::Integer,
            Node::Literal { value, .. } | Node::List { items: value, .. } => {
                Kind::Fixed(value.field.clone())
            }
            Node::Call(..) if self.refused.contains(&id) => {
                needed.push(id);
                return Ok(None);
            }
            Node::Call(function, operands) => {
                // A list that is computed may be a whole column, so Polars has to compute it.
                let lists = operands.iter().skip(1).filter(|_| function.is_search());
                let before = needed.len();
                needed.extend(lists.filter(|id| {
                    !self.is_input(**id) && !self.tree.nodes[**id].operands().is_empty()
                }));
                if needed.len() > before {
                    return Ok(None);
                }
                let (call, field) =
                    self.call(id, function, operands)
                        .map_err(|stop| match stop {
                            Stop::Error(error) => Stop::Error(error.in_function(function.name())),
                            refusal => refusal,
                        })?;
                self.built.insert(id, call);
                Kind::Fixed(field)
            }
            _ => {
                let operands = node.operands();
                let kinds: Vec<_> = operands
                    .iter()
                    .map(|operand| &self.kinds[operand])
                    .collect();
                let may_adapt =
                    |operand: &usize| self.is_input(*operand) && self.tree.may_be_dynamic(*operand);
                if let (Node::Truth(_), Kind::Fixed(field)) = (node, kinds[0])
                    && !(field.data_type().is_null()
                        || matches!(
                            Family::of(field.data_type()),
                            Some(Family::Boolean | Family::Number)
                        ))
                {
                    let wrong = field.data_type();
                    return Err(Error::Type(format!(
                        "where: cond must be a boolean or a number, not {wrong}"
                    ))
                    .into());
                }
                match of_operator(node, &kinds)
                    .filter(|_| !self.refused.contains(&id) && !operands.iter().any(may_adapt))
                {
                    Some(Kind::Fixed(field)) => {
                        let built = self.operator(node, &field)?.ok_or(Stop::Refuse(id))?;
                        self.built.insert(id, built);
                        Kind::Fixed(field)
                    }
                    Some(dynamic) => dynamic,
                    None => return Ok(None),
                }
            }
        };
        Ok(Some(kind))
    }

    /// The type of a node that has no neighbour to take one from.
    fn field(&self, id: usize) -> Field {
        match (&self.kinds[&id], &self.tree.nodes[id]) {
            (Kind::Fixed(field), _) => field.clone(),
            (_, Node::Literal { value, .. }) => value.field.clone(),
            (Kind::Integer, _) => plain(DataType::Int32),
            (Kind::Float, _) => plain(DataType::Float64),
        }
    }

    fn input(&mut self, source: Source, data_type: DataType) -> NodeId {
        let known = self.sources.iter().position(|known| *known == source);
        let number = known.unwrap_or_else(|| {
            self.sources.push(source);
            self.sources.len() - 1
        });
        self.builder.input(number, data_type)
    }

    /// A node as a value of a type, or `None` if it cannot become that exactly as in Polars.
    fn value(&mut self, id: usize, field: &Field) -> Result<Option<NodeId>, Stop> {
        let (node, wanted) = (&self.tree.nodes[id], program_type(field));
        let own = match (&self.kinds[&id], node) {
            (Kind::Fixed(own), _) if own == field && self.built.contains_key(&id) => {
                return Ok(Some(self.built[&id]));
            }
            (kind, _) if kind.is(DataType::is_null) => {
                return Ok(Some(self.builder.literal(new_null_array(&wanted, 1))));
            }
            (Kind::Fixed(own), _) if self.is_input(id) => {
                self.input(Source::new(id), program_type(own))
            }
            (kind, Node::Literal { value, .. }) => {
                let value = value.joined()?;
                let is_same = *kind == Kind::Fixed(field.clone());
                // A number that does not fit becomes null.
                let converted = if is_same {
                    value.clone()
                } else {
                    cast(&value, &wanted)?
                };
                return Ok((converted.null_count() == value.null_count())
                    .then(|| self.builder.literal(converted)));
            }
            (Kind::Fixed(_), _) => self.built[&id],
            _ => return self.operator(node, field),
        };
        Ok(self.builder.cast(own, &wanted))
    }

    fn operator(&mut self, node: &Node, field: &Field) -> Result<Option<NodeId>, Stop> {
        let boolean = plain(DataType::Boolean);
        let operands = node.operands();
        let operand_type = match *node {
            Node::When(ref branches, otherwise) => return self.when(branches, otherwise, field),
            Node::Binary(_, left, right) if *field == boolean => {
                match supertype(&self.kinds[&left], &self.kinds[&right]) {
                    Some(Kind::Fixed(common))
                        if self.compares_alike(left, right) && self.compares_alike(right, left) =>
                    {
                        common
                    }
                    _ => return Ok(None),
                }
            }
            // Polars skips a sum with zero, which leaves a float zero's sign otherwise than IEEE 754 does.
            Node::Binary(Operator::Add | Operator::Subtract, left, right)
                if field.data_type().is_floating()
                    && (self.is_zero(left) || self.is_zero(right)) =>
            {
                return Ok(None);
            }
            Node::Binary(..) => field.clone(),
            _ => self.field(operands[0]),
        };
        let values = operands
            .iter()
            .map(|operand| self.value(*operand, &operand_type));
        let Some(values) = values.collect::<Result<Option<Vec<_>>, _>>()? else {
            return Ok(None);
        };
        let (a, b, builder) = (values[0], values[values.len() - 1], &mut self.builder);
        let not =
            |builder: &mut Builder, x: Option<NodeId>| builder.logic(expression::Node::Not(x?));
        let compare = |builder: &mut Builder, relation, a, b| {
            builder.compare(relation, NanOrder::Greatest, a, b)
        };
        Ok(match node {
            Node::Binary(operator, ..) => match operator {
                Operator::Add => builder.arithmetic(Arithmetic::Add, a, b),
                Operator::Subtract => builder.arithmetic(Arithmetic::Subtract, a, b),
                Operator::Multiply => builder.arithmetic(Arithmetic::Multiply, a, b),
                Operator::Less => compare(builder, Relation::Less, a, b),
                Operator::LessOrEqual => compare(builder, Relation::LessOrEqual, a, b),
                Operator::Greater => compare(builder, Relation::Less, b, a),
                Operator::GreaterOrEqual => compare(builder, Relation::LessOrEqual, b, a),
                Operator::Equal => compare(builder, Relation::Equal, a, b),
                Operator::NotEqual => {
                    let equal = compare(builder, Relation::Equal, a, b);
                    not(builder, equal)
                }
                Operator::And => builder.logic(expression::Node::And(a, b)),
                Operator::Or => builder.logic(expression::Node::Or(a, b)),
                Operator::Other => None,
            },
            Node::Not(_) => not(builder, Some(a)),
            Node::Negate(_) => builder.negate(a),
            Node::IsNull(_) => Some(builder.is_null(a)),
            Node::Cast(_, to) => builder.cast(a, to),
            Node::Truth(_) if operand_type == boolean => Some(a),
            Node::Truth(_) => {
                let zero =
                    builder.literal(cast(&Int32Array::from(vec![0]), operand_type.data_type())?);
                let is_zero = compare(builder, Relation::Equal, a, zero);
                not(builder, is_zero)
            }
            _ => None,
        })
    }

    fn is_zero(&self, id: usize) -> bool {
        let Node::Literal { value, .. } = &self.tree.nodes[id] else {
            return false;
        };
        cast(&value.chunks[0], &DataType::Float64)
            .is_ok_and(|value| value.as_primitive::<Float64Type>().value(0) == 0.0)
    }

    /// Polars compares an integer with a float literal exactly, which is what a cast to Float64
    /// gives only while the literal is small.
    fn compares_alike(&self, x: usize, literal: usize) -> bool {
        let is_small = |value: &ArrayRef| {
            value
                .as_primitive_opt::<Float64Type>()
                .is_none_or(|value| value.value(0).abs() < (1_u64 << 53) as f64)
        };
        match &self.tree.nodes[literal] {
            Node::Literal { value, .. } if self.kinds[&x].is(DataType::is_integer) => {
                is_small(&value.chunks[0])
            }
            _ => true,
        }
    }

    fn when(
        &mut self,
        branches: &[(usize, usize)],
        otherwise: usize,
        field: &Field,
    ) -> Result<Option<NodeId>, Stop> {
        let (mut built, boolean) = (Vec::new(), plain(DataType::Boolean));
        for &(when, then) in branches {
            let Some(branch) = self.value(when, &boolean)?.zip(self.value(then, field)?) else {
                return Ok(None);
            };
            built.push(branch);
        }
        let case = self
            .value(otherwise, field)?
            .and_then(|otherwise| self.builder.case(&built, otherwise));
        // Inputs are computed for every row, where Polars might have skipped one that fails. Only
        // our own promise not to fail comes before that.
        let first_condition = self.tree.reach(branches[0].0, |_| true);
        let skippable = branches
            .iter()
            .flat_map(|&(when, then)| [when, then])
            .chain([otherwise]);
        let mut skippable = skippable
            .flat_map(|id| self.tree.reach(id, |_| true))
            .filter(|id| !first_condition.contains(id));
        let polars_may_fail = skippable.any(|id| self.is_input(id) && self.tree.may_fail(id));
        Ok(case.filter(|case| !polars_may_fail || self.builder.can_fail(*case)))
    }
}

/// Polars' own `when` and arithmetic run at the speed of memory, so a few of them gain nothing.
/// A GPU that is named gets even one choice.
fn gains_from_fusion(expression: &binfuse::Expression, device: Device) -> bool {
    const ENOUGH_PASSES: usize = 4;
    let passes = expression.nodes().map(|(_, node)| match node {
        expression::Node::Call(..) | expression::Node::Rung { .. } => ENOUGH_PASSES,
        expression::Node::Case { branches, .. } => branches.len(),
        expression::Node::Arithmetic(..) => 1,
        _ => 0,
    });
    (device.is_gpu() || passes.sum::<usize>() >= ENOUGH_PASSES) && expression.gains_from_fusion()
}
