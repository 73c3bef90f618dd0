//! Builds a call: its lists, and the Enums among its operands.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field};
use binfuse::expression::NodeId;
use binfuse::types::{Family, element, innermost};
use binfuse::{Error, Function, Result, Storage, lists};

use super::{Planner, Stop};
use crate::Node;
use crate::guard::tests_above;
use crate::layout::{self, in_shape_of, is_enum, items, plain, program_type};
use crate::plan::Source;

impl Planner<'_> {
    /// The call and its type.
    pub(super) fn call(
        &mut self,
        own_id: usize,
        function: &Function,
        operands: &[usize],
    ) -> Result<(NodeId, Field), Stop> {
        let mut fields: Vec<Field> = operands.iter().map(|id| self.field(*id)).collect();
        let mut is_whole = vec![false; operands.len()];
        for at in (1..operands.len()).filter(|_| function.is_search()) {
            is_whole[at] = match self.tree.nodes[operands[at]] {
                Node::List { .. } => true,
                _ => self.is_input(operands[at]) && element(fields[at].data_type()).is_none(),
            };
            if is_whole[at] {
                fields[at] = plain(DataType::LargeList(Arc::new(
                    fields[at].clone().with_name("item"),
                )));
            }
        }
        let compared: Vec<usize> = match function {
            Function::WindowAt(_) => Vec::new(),
            Function::Lookup(Some(_)) => vec![0, 1, 3],
            _ => vec![0, 1],
        };
        let leaves: Vec<Field> = fields
            .iter()
            .map(|field| items(field, usize::MAX).clone())
            .collect();
        let enumeration = shared_enum(function, &leaves, &compared)?;

        self.enums.push((function.name(), enumeration.cloned()));

        let (mut nodes, mut encodes_rows) = (Vec::new(), false);
        for (at, &id) in operands.iter().enumerate() {
            let is_text =
                Family::of(leaves[at].data_type()) == Some(Family::Text) && !is_enum(&leaves[at]);
            let mut encoding = enumeration
                .filter(|_| is_text && compared.contains(&at))
                .cloned();
            let constant = match &self.tree.nodes[id] {
                Node::List {
                    items,
                    is_dynamic,
                    prepared,
                } => {
                    prepared
                        .iter()
                        .for_each(|edges| self.evaluator.adopt(edges));
                    let mut items = if prepared.is_some() {
                        items.joined()
                    } else {
                        items.copied()
                    }?;
                    if *is_dynamic && compared.contains(&at) && leaves[0].data_type().is_floating()
                    {
                        items = cast(&items, leaves[0].data_type())?;
                    }
                    if let (Function::Cut(_), 2, Some(labels)) =
                        (function, at, items.as_string_view_opt())
                    {
                        encoding = Some(layout::enum_of(labels));
                    }
                    Some(lists::of(items)?)
                }
                Node::Literal { value, .. } => Some(value.joined()?),
                _ => None,
            };
            if let Some(enumeration) = &encoding {
                fields[at] = in_shape_of(&fields[at], enumeration.clone());
            }
            encodes_rows |= constant.is_none() && encoding.is_some();
            nodes.push(match (constant, encoding) {
                (Some(text), Some(enumeration)) => {
                    self.builder.literal(layout::encode(&text, &enumeration)?)
                }
                (Some(value), None) => self.builder.literal(value),
                (None, encoding) if self.is_input(id) => self.input(
                    Source {
                        node: id,
                        is_whole: is_whole[at],
                        encoding,
                    },
                    program_type(&fields[at]),
                ),
                (None, Some(_)) => return Err(Stop::Refuse(id)),
                (None, None) => self.value(id, &fields[at])?.ok_or(Stop::Refuse(id))?,
            });
        }
        let x = nodes[0];
        let call = self.builder.call(function.clone(), nodes)?;
        // Text becomes codes, and nested or wide values and lists per row are searched, before the
        // program runs. No choice within it can hold back an error from there, but a guard can.
        let has_lists_per_row = (1..operands.len()).any(|at| !is_whole[at]);
        let x_type = self.builder.data_type(x);
        let is_nested = element(x_type).is_some();
        let reads_x_early = has_lists_per_row || Storage::of(x_type).is_none();
        if function.is_search()
            && (encodes_rows
                || (is_nested && (has_lists_per_row || innermost(fields[1].data_type()).1 > 1))
                || (reads_x_early && self.builder.can_fail(x)))
        {
            if own_id != self.root && !tests_above(self.tree, own_id).is_empty() {
                return Err(Stop::Refuse(own_id));
            }
            self.fails_early = true;
        }
        let leaf = match function {
            Function::Cut(_) | Function::Lookup(_) => {
                items(&fields[2], innermost(fields[1].data_type()).1)
                    .clone()
                    .with_name("")
            }
            _ => plain(innermost(self.builder.data_type(call)).0.clone()),
        };
        Ok((call, in_shape_of(&fields[0], leaf)))
    }
}

/// The Enum, if any, in whose order the `compared` operands meet. Programs see only its codes, so
/// this is where it is kept apart from numbers and from other Enums.
fn shared_enum<'f>(
    function: &Function,
    leaves: &'f [Field],
    compared: &[usize],
) -> Result<Option<&'f Field>> {
    fn enums(field: &Field) -> Vec<Option<Vec<&str>>> {
        match field.data_type() {
            DataType::Struct(fields) => fields.iter().flat_map(|field| enums(field)).collect(),
            _ => vec![layout::categories(field)],
        }
    }
    let has_enum = |field: &&Field| enums(field).iter().any(Option::is_some);
    let Some(enumeration) = compared.iter().map(|at| &leaves[*at]).find(has_enum) else {
        return Ok(None);
    };
    for &at in compared {
        let other = &leaves[at];
        let is_text = is_enum(enumeration)
            && !is_enum(other)
            && Family::of(other.data_type()) == Some(Family::Text);
        let fits = enums(other) == enums(enumeration) || is_text || other.data_type().is_null();
        if !fits || matches!(function, Function::Interp(_)) {
            let found = if is_enum(other) {
                "an Enum".to_owned()
            } else {
                other.data_type().to_string()
            };
            let name = function.operands()[at];
            return Err(Error::Type(format!(
                "an Enum meets only text or the same Enum, and only in a search; {name} is {found}"
            )));
        }
    }
    Ok(Some(enumeration))
}
