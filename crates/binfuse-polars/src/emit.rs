//! Turns an expression's parts into fused programs and Polars' own operators.

use std::collections::HashMap;

use binfuse::{Device, Placement};
use binfuse_polars_core::{Node, Outcome, Plan, Tree};
use polars::prelude::*;
use polars_plan::prelude::FunctionOptions;

use crate::columns;
use crate::syntax::{Part, Syntax};

pub(crate) enum Resolved {
    /// A program, and the expressions that it reads.
    Fused(Arc<Program>, Vec<Expr>),
    Native(Expr),
}

pub(crate) struct Program {
    plan: Plan,
    placement: Placement,
}

impl Program {
    /// The result, without a name.
    pub(crate) fn field(&self) -> PolarsResult<Field> {
        Ok(Field::from(&columns::export_type(self.plan.field())?))
    }

    pub(crate) fn run(&self, inputs: &[Column]) -> PolarsResult<Column> {
        let (mut imported, mut rows) = (Vec::new(), 1);
        for (column, (_, is_whole)) in inputs.iter().zip(self.plan.inputs()) {
            rows = if is_whole || column.len() == 1 {
                rows
            } else {
                column.len()
            };
            imported.push(match column.as_scalar_column().filter(|_| !is_whole) {
                Some(scalar) => columns::import(&scalar.as_single_value_series())?,
                None => columns::import(column.as_materialized_series())?,
            });
        }
        let chunks = self
            .plan
            .run(&imported, &self.placement, usize::MAX)
            .map_err(columns::error)?;
        let result = columns::export(&chunks, self.plan.field())?.into_column();
        Ok(if result.len() == 1 {
            result.new_from_index(0, rows)
        } else {
            result
        })
    }
}

impl Resolved {
    pub(crate) fn into_expr(self) -> Expr {
        let (program, mut inputs) = match self {
            Self::Native(expr) => return expr,
            Self::Fused(program, inputs) => (program, inputs),
        };
        inputs.extend(program.plan.can_fail().then(fallible));
        // A function needs an input.
        inputs.extend(inputs.is_empty().then(|| lit(true)));
        let is_elementwise = program.plan.inputs().all(|(_, is_whole)| !is_whole);
        let (fmt_str, typed) = (
            format!("fused({})", program.plan.describe()),
            program.clone(),
        );
        let function = BaseColumnUdf::new(
            move |inputs: &mut [Column]| {
                Ok(program.run(inputs)?.with_name(inputs[0].name().clone()))
            },
            move |_: &Schema, fields: &[Field]| {
                Ok(typed.field()?.with_name(fields[0].name().clone()))
            },
        );
        Expr::AnonymousFunction {
            input: inputs,
            function: new_column_udf(function),
            options: if is_elementwise {
                FunctionOptions::elementwise()
            } else {
                FunctionOptions::groupwise()
            },
            fmt_str: Box::new(fmt_str.into()),
        }
    }
}

/// An input that Polars takes to be able to fail. It then keeps a predicate that reads it apart
/// from the filters before it, where it would otherwise run both on all rows.
pub(crate) fn fallible() -> Expr {
    let list = Scalar::new_list(Series::new(PlSmallStr::EMPTY, [true]));
    lit(list).list().get(lit(0), false)
}

/// Plans the whole of `syntax`, whose leaves are `leaves` on frames of this schema.
pub(crate) fn resolve(
    syntax: &Syntax,
    leaves: Vec<Expr>,
    schema: &Schema,
) -> PolarsResult<Resolved> {
    let nodes = syntax
        .parts
        .iter()
        .map(Part::to_node)
        .collect::<PolarsResult<_>>()?;
    let mut emitter = Emitter {
        parts: &syntax.parts,
        schema,
        tree: Tree {
            nodes,
            device: Device::from_environment().map_err(columns::error)?,
            ..Tree::default()
        },
        computed: HashMap::new(),
    };
    let positions = (0..syntax.parts.len()).filter(|at| matches!(syntax.parts[*at], Part::Leaf(_)));
    for (position, leaf) in positions.zip(leaves) {
        emitter.set_computed(position, leaf)?;
    }
    emitter.emit(syntax.parts.len() - 1, false)
}

struct Emitter<'a> {
    parts: &'a [Part],
    schema: &'a Schema,
    tree: Tree,
    computed: HashMap<usize, Expr>,
}

impl Emitter<'_> {
    fn set_computed(&mut self, position: usize, expr: Expr) -> PolarsResult<()> {
        self.tree.computed.insert(
            position,
            columns::import_type(expr.to_field(self.schema)?.dtype())?,
        );
        self.computed.insert(position, expr);
        Ok(())
    }

    fn operand(&mut self, position: usize) -> PolarsResult<Expr> {
        self.emit(position, true).map(Resolved::into_expr)
    }

    fn emit(&mut self, position: usize, has_parent: bool) -> PolarsResult<Resolved> {
        if let Some(expr) = self.computed.get(&position) {
            return Ok(Resolved::Native(expr.clone()));
        }
        loop {
            match binfuse_polars_core::plan(&self.tree, position, has_parent)
                .map_err(columns::error)?
            {
                Outcome::Native => return self.native(position).map(Resolved::Native),
                Outcome::NeedsTypes(needed) => {
                    for position in needed {
                        let expr = self.operand(position)?;
                        self.set_computed(position, expr)?;
                    }
                }
                Outcome::Fused(plan) => {
                    let inputs = plan
                        .inputs()
                        .map(|(position, _)| self.computed[&position].clone())
                        .collect();
                    let placement = self.tree.device.into();
                    return Ok(Resolved::Fused(
                        Arc::new(Program {
                            plan: *plan,
                            placement,
                        }),
                        inputs,
                    ));
                }
            }
        }
    }

    fn native(&mut self, position: usize) -> PolarsResult<Expr> {
        Ok(match self.parts[position].clone() {
            Part::Literal(value) => Expr::Literal(value),
            Part::Binary(op, left, right) => {
                binary_expr(self.operand(left)?, op, self.operand(right)?)
            }
            Part::Cast(x, to) => self.operand(x)?.strict_cast(to),
            Part::Node(Node::Not(x)) => self.operand(x)?.not(),
            Part::Node(Node::Negate(x)) => -self.operand(x)?,
            Part::Node(Node::IsNull(x)) => self.operand(x)?.is_null(),
            Part::Node(Node::When(branches, otherwise)) => {
                branches
                    .into_iter()
                    .try_rfold(self.operand(otherwise)?, |rest, (when, then)| {
                        Ok::<_, PolarsError>(ternary_expr(
                            self.operand(when)?,
                            self.operand(then)?,
                            rest,
                        ))
                    })?
            }
            other => polars_bail!(InvalidOperation: "Polars has no operator for {other:?}"),
        })
    }
}
