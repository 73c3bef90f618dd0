//! The evidence of a chunk's columns, and of what is nested in them.

use datafusion::common::{DataFusionError, Result};
use indexmap::IndexMap;

use super::csv::{Cells, Layout};
use super::evidence::{Cell, Evidence, Form};
use super::json::{self, Kind, Members};
use super::numbers::{DecimalMark, Number};
use super::options::CsvOptions;
use super::place::{Malformed, Place, Text};

/// Arrow and Parquet recurse over a type. serde_json has the same limit for its own trees.
const MAX_DEPTH: usize = 128;

pub type Columns = IndexMap<String, Shape, foldhash::fast::RandomState>;

/// A list or an object comes with the place of the first one.
#[derive(Debug)]
pub enum Shape {
    Scalars(Evidence),
    List(Box<Shape>, Place),
    Object(Columns, Place),
}

impl Default for Shape {
    fn default() -> Self {
        Self::Scalars(Evidence::default())
    }
}

/// The evidence of each of a file's columns, in the order of its header.
pub fn of_csv(text: &Text<'_>, layout: &Layout, options: &CsvOptions) -> Result<Vec<Evidence>> {
    let positions = Vec::from_iter(0..layout.names.len());
    let cells = Cells::split(text, layout, options, &positions, true)?;
    let mut columns = vec![Evidence::default(); positions.len()];
    for (evidence, column) in columns.iter_mut().zip(&cells.columns) {
        for &raw in column {
            if let Some(value) = cells.value(raw) {
                evidence.add_csv(&value, Cell { raw, within: text });
            }
        }
    }
    Ok(columns)
}

pub fn of_json(text: &Text<'_>) -> Result<Columns> {
    let mut columns = Columns::default();
    for row in json::rows(text) {
        add_members(&mut columns, row?.1, text, 0)?;
    }
    Ok(columns)
}

/// The keys that are new in an object come in alphabetical order, so their own order is no matter.
fn add_members(
    columns: &mut Columns,
    members: Members<'_>,
    text: &Text<'_>,
    depth: usize,
) -> Result<()> {
    let mut new = Vec::new();
    for (key, value) in members.0 {
        match columns.get_mut(&*key) {
            Some(shape) => shape.add(&key, value, text, depth)?,
            None => new.push((key, value)),
        }
    }
    new.sort();
    for (key, value) in new {
        (columns.entry(key.to_string()).or_default()).add(&key, value, text, depth)?;
    }
    Ok(())
}

/// Adds what later rows have shown.
pub fn merge(columns: &mut Columns, later: Columns) -> Result<()> {
    for (name, shape) in later {
        (columns.entry(name.clone()).or_default()).merge(&name, shape)?;
    }
    Ok(())
}

impl Shape {
    fn add(&mut self, name: &str, raw: &str, text: &Text<'_>, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            let place = text.place(raw);
            return Err(Malformed(format!("{place} is nested over {MAX_DEPTH} deep")).into());
        }
        let cell = Cell { raw, within: text };
        match (&mut *self, json::kind_of(raw)) {
            (_, Kind::Null) => {}
            (Self::Scalars(evidence), Kind::Boolean) => evidence.add(Form::Boolean, cell),
            (Self::Scalars(evidence), Kind::Number) => evidence.add_json_number(cell),
            (Self::Scalars(evidence), Kind::String) => {
                let number = Number::parse(&raw[1..raw.len() - 1], DecimalMark::Point);
                evidence.add(number.map_or(Form::Text, |_| Form::Code), cell);
            }
            (Self::List(item, _), Kind::List) => {
                for value in json::items(raw, text)? {
                    item.add(name, value, text, depth + 1)?;
                }
            }
            (Self::Object(columns, _), Kind::Object) => {
                add_members(columns, Members::of(raw, text)?, text, depth + 1)?;
            }
            (_, kind) => {
                let mut other = match kind {
                    Kind::List => Self::List(Box::default(), text.place(raw)),
                    Kind::Object => Self::Object(Columns::default(), text.place(raw)),
                    _ => Self::default(),
                };
                other.add(name, raw, text, depth)?;
                self.merge(name, other)?;
            }
        }
        Ok(())
    }

    fn merge(&mut self, name: &str, later: Self) -> Result<()> {
        match (&mut *self, later) {
            (Self::Scalars(evidence), Self::Scalars(later)) => evidence.merge(later),
            (Self::List(item, _), Self::List(later, _)) => item.merge(name, *later)?,
            (Self::Object(columns, _), Self::Object(later, _)) => merge(columns, later)?,
            (_, later) => match (self.first(), later.first()) {
                (Some(one), Some(other)) => return Err(conflict(name, one, other)),
                (None, _) => *self = later,
                (_, None) => {}
            },
        }
        Ok(())
    }

    /// What its first value is and where, unless all are null.
    fn first(&self) -> Option<(&'static str, &Place)> {
        match self {
            Self::Scalars(evidence) => Some(("a single value", &evidence.firsts.first()?.1)),
            Self::List(_, place) => Some(("a list", place)),
            Self::Object(_, place) => Some(("an object", place)),
        }
    }
}

fn conflict(name: &str, one: (&str, &Place), other: (&str, &Place)) -> DataFusionError {
    let message = format!(
        "{name:?} is {} in {}, but {} in {}; declare it VARCHAR to read it as text",
        other.0, other.1, one.0, one.1
    );
    Malformed(message).into()
}
