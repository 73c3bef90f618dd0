//! Makes arrays of JSON values, one level of nesting at a time.

use std::borrow::Cow;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, ListArray, StructArray};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Fields};
use datafusion::common::{Result, exec_err};
use foldhash::HashMap;

use super::values::{Kind, Members, items, kind_of, rows, string};
use crate::read::text::Basis;
use crate::read::text::convert::{Converter, Misfit};
use crate::read::text::decoder::{check_nulls, misfit};
use crate::read::text::place::{Malformed, Text};

/// Reads one chunk.
pub struct Reader<'a> {
    pub text: &'a Text<'a>,
    pub converter: Converter,
    pub basis: Basis,
}

impl<'a> Reader<'a> {
    /// The number of rows, and the `wanted` ones among the columns.
    pub fn columns(&self, fields: &Fields, wanted: &[usize]) -> Result<(usize, Vec<ArrayRef>)> {
        let mut sorter = Sorter::new(self, fields, wanted);
        for row in rows(self.text) {
            let (place, members) = row?;
            sorter.add(place, members)?;
        }
        let columns = wanted.iter().map(|&at| (&fields[at], &sorter.columns[at]));
        let arrays = columns.map(|(field, values)| {
            let array = self.array(values, field)?;
            check_nulls(&array, field, values, self.text).map(|()| array)
        });
        Ok((sorter.rows, arrays.collect::<Result<_>>()?))
    }

    fn array(&self, values: &[&'a str], field: &Field) -> Result<ArrayRef> {
        let data_type = field.data_type();
        if let Some(value) = values
            .iter()
            .find(|it| !self.admits(data_type, kind_of(it)))
        {
            return Err(misfit(value, field, &self.converter, self.text));
        }
        match data_type {
            DataType::Struct(fields) => self.objects(values, fields),
            DataType::List(item) => self.lists(values, field, item),
            DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
                Ok(cast_exactly(&self.lists(values, field, item)?, data_type)?)
            }
            _ if data_type.is_temporal() && values.iter().any(|it| kind_of(it) == Kind::Number) => {
                // As in Arrow, a number counts the type's units since 1970.
                let units = match data_type.primitive_width() {
                    Some(4) => DataType::Int32,
                    _ => DataType::Int64,
                };
                cast_exactly(&self.scalars(values, field, &units)?, data_type)
            }
            _ => self.scalars(values, field, data_type),
        }
    }

    /// Text that was declared takes anything, as it is written.
    fn admits(&self, data_type: &DataType, kind: Kind) -> bool {
        let is_declared = self.basis == Basis::Declared;
        match (kind, data_type) {
            (Kind::Null, _) => true,
            (_, DataType::Struct(_)) => kind == Kind::Object,
            _ if data_type.is_nested() => kind == Kind::List,
            (Kind::Object | Kind::List, _) => is_declared && data_type.is_string(),
            (Kind::String, _) => is_declared || data_type.is_string(),
            (Kind::Boolean | Kind::Number, _) => true,
        }
    }

    fn scalars(&self, values: &[&'a str], field: &Field, data_type: &DataType) -> Result<ArrayRef> {
        let mut broken = None;
        let cells = values.iter().map(|&value| match kind_of(value) {
            Kind::Null => None,
            Kind::String => string(value).or_else(|| broken.replace(value).and(None)),
            _ => Some(Cow::Borrowed(value)),
        });
        let array = self.converter.convert(cells, data_type);
        if let Some(value) = broken {
            let place = self.text.place(value);
            let message = format!(
                "{place} has {:?}, which escapes half a character",
                place.cell
            );
            return Err(Malformed(message).into());
        }
        array.map_err(|Misfit(at)| misfit(values[at], field, &self.converter, self.text))
    }

    fn objects(&self, values: &[&'a str], fields: &Fields) -> Result<ArrayRef> {
        let mut sorter = Sorter::new(self, fields, &Vec::from_iter(0..fields.len()));
        for value in values {
            let members = match kind_of(value) {
                Kind::Null => Members(Vec::new()),
                _ => Members::of(value, self.text)?,
            };
            sorter.add(&value[..0], members)?;
        }
        let columns = sorter.columns.iter().zip(fields);
        let arrays = columns.map(|(values, field)| self.array(values, field));
        let arrays = arrays.collect::<Result<_>>()?;
        let array =
            StructArray::try_new_with_length(fields.clone(), arrays, nulls(values), values.len());
        Ok(Arc::new(array?))
    }

    fn lists(&self, values: &[&'a str], field: &Field, item: &FieldRef) -> Result<ArrayRef> {
        let (mut all_items, mut lengths) = (Vec::new(), Vec::with_capacity(values.len()));
        for value in values {
            let before = all_items.len();
            if kind_of(value) != Kind::Null {
                all_items.extend(items(value, self.text)?);
            }
            lengths.push(all_items.len() - before);
        }
        let named = item.as_ref().clone().with_name(field.name());
        let (offsets, items) = (
            OffsetBuffer::from_lengths(lengths),
            self.array(&all_items, &named)?,
        );
        Ok(Arc::new(ListArray::try_new(
            item.clone(),
            offsets,
            items,
            nulls(values),
        )?))
    }
}

fn cast_exactly(array: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    let cast = cast(array, data_type)?;
    match cast.null_count() == array.null_count() {
        true => Ok(cast),
        false => exec_err!("a value of JSON does not fit {data_type}"),
    }
}

fn nulls(values: &[&str]) -> Option<NullBuffer> {
    let valid = NullBuffer::from_iter(values.iter().map(|it| kind_of(it) != Kind::Null));
    (valid.null_count() > 0).then_some(valid)
}

/// Sorts the members of objects into columns.
struct Sorter<'a, 'b> {
    reader: &'b Reader<'a>,
    fields: &'b Fields,
    wanted: Vec<usize>,
    /// Only the wanted ones have values.
    columns: Vec<Vec<&'a str>>,
    rows: usize,
    /// The column of each key so far, if it has one.
    known: HashMap<Cow<'a, str>, Option<usize>>,
    /// The keys of the last object and their columns. The next usually has the same.
    last: Vec<(Cow<'a, str>, Option<usize>)>,
}

impl<'a, 'b> Sorter<'a, 'b> {
    fn new(reader: &'b Reader<'a>, fields: &'b Fields, wanted: &[usize]) -> Self {
        let names = fields.iter().map(|field| Cow::Owned(field.name().clone()));
        Self {
            reader,
            fields,
            wanted: wanted.to_vec(),
            columns: vec![Vec::new(); fields.len()],
            rows: 0,
            known: names.zip((0..).map(Some)).collect(),
            last: Vec::new(),
        }
    }

    /// A key that is missing gets `place`, which is empty.
    fn add(&mut self, place: &'a str, members: Members<'a>) -> Result<()> {
        for &at in &self.wanted {
            self.columns[at].push(place);
        }
        for (at, (key, value)) in members.0.into_iter().enumerate() {
            if self.last.get(at).is_none_or(|(last, _)| *last != key) {
                let column = self.column_of(&key, value)?;
                self.last.truncate(at);
                self.last.push((key, column));
            }
            let (key, Some(column)) = &self.last[at] else {
                continue;
            };
            // A key in the column's own letter case comes before one in another.
            if let Some(cell) = self.columns[*column].last_mut()
                && (cell.is_empty() || key == self.fields[*column].name())
            {
                *cell = value;
            }
        }
        self.rows += 1;
        Ok(())
    }

    #[expect(clippy::ptr_arg, reason = "a borrowed key is kept without a copy")]
    fn column_of(&mut self, key: &Cow<'a, str>, value: &str) -> Result<Option<usize>> {
        if let Some(&column) = self.known.get(key) {
            return Ok(column);
        }
        let column = match self.reader.basis {
            Basis::Sample => {
                let place = self.reader.text.place(value);
                return exec_err!("{place} has the key {key:?}, which the first rows lack");
            }
            Basis::AllRows => None,
            Basis::Declared => {
                let lower = key.to_lowercase();
                (self.fields.iter()).position(|field| field.name().to_lowercase() == lower)
            }
        };
        self.known.insert(key.clone(), column);
        Ok(column)
    }
}
