//! Makes an array of a column's cells, or finds the first cell that its type would change.

use std::borrow::Cow;
use std::sync::Arc;

use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::array::{
    Array, ArrayRef, BooleanArray, Int64Array, NullArray, PrimitiveArray, PrimitiveBuilder,
    StringArray, StringBuilder,
};
use datafusion::arrow::compute::cast;
use datafusion::arrow::compute::kernels::cast_utils::Parser;
use datafusion::arrow::datatypes::*;
use serde::{Deserialize, Serialize};

use super::numbers::{DecimalMark, Number, named_float, short_float, short_integer};
use super::options::{DATE_ORDER_ADVICE, DECIMAL_ADVICE};
use super::times::{DateOrder, Moment};

/// How a column's numbers or dates are written, as far as that is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spelling {
    pub mark: Option<DecimalMark>,
    /// The other mark may stand between thousands.
    pub has_groups: bool,
    pub order: Option<DateOrder>,
}

impl Spelling {
    /// As in JSON and in the names of folders.
    pub const PLAIN: Self = Self {
        mark: Some(DecimalMark::Point),
        has_groups: false,
        order: None,
    };
}

/// The position of a cell that does not fit.
pub struct Misfit(pub usize);

/// Reads the cells of one column.
#[derive(Clone, Copy, Debug)]
pub struct Converter {
    pub spelling: Spelling,
    /// A declared type takes any cell whose value it holds, such as `007` as 7. An inferred type
    /// takes only the cells that it could have been inferred from.
    pub is_declared: bool,
}

impl Converter {
    pub fn convert<'a>(
        &self,
        cells: impl ExactSizeIterator<Item = Option<Cow<'a, str>>>,
        data_type: &DataType,
    ) -> Result<ArrayRef, Misfit> {
        match *data_type {
            DataType::Null => nulls(cells),
            DataType::Utf8 => Ok(Arc::new(strings(cells))),
            DataType::Boolean => booleans(cells),
            DataType::Int8 => array::<Int8Type>(cells, data_type, |it| self.integer(it)),
            DataType::Int16 => array::<Int16Type>(cells, data_type, |it| self.integer(it)),
            DataType::Int32 => array::<Int32Type>(cells, data_type, |it| self.integer(it)),
            DataType::Int64 => array::<Int64Type>(cells, data_type, |it| self.integer(it)),
            DataType::UInt8 => array::<UInt8Type>(cells, data_type, |it| self.integer(it)),
            DataType::UInt16 => array::<UInt16Type>(cells, data_type, |it| self.integer(it)),
            DataType::UInt32 => array::<UInt32Type>(cells, data_type, |it| self.integer(it)),
            DataType::UInt64 => array::<UInt64Type>(cells, data_type, |it| self.integer(it)),
            DataType::Float32 => array::<Float32Type>(cells, data_type, |it| self.single(it)),
            DataType::Float64 => array::<Float64Type>(cells, data_type, |it| self.double(it)),
            DataType::Date32 => array::<Date32Type>(cells, data_type, |it| self.date(it)),
            DataType::Decimal128(precision, scale) => {
                let parse = |it: &str| self.decimal(it, precision, scale)?.to_i128();
                array::<Decimal128Type>(cells, data_type, parse)
            }
            DataType::Decimal256(precision, scale) => {
                array::<Decimal256Type>(cells, data_type, |it| self.decimal(it, precision, scale))
            }
            DataType::Timestamp(unit, ref zone) => {
                let zone = zone.as_ref().and_then(|zone| zone.parse().ok());
                let ticks: Int64Array = values(cells, |it| self.timestamp(it, unit, zone))?;
                cast(&ticks, data_type).map_err(|_| Misfit(0))
            }
            _ => by_casting(&strings(cells), data_type),
        }
    }

    /// What would let a cell that does not fit be read, if anything would.
    pub fn remedy(&self, cell: &str, data_type: &DataType) -> Option<&'static str> {
        let cell = trim(cell);
        if data_type.is_numeric() {
            let marks = [DecimalMark::Point, DecimalMark::Comma];
            let is_number = marks.iter().any(|&it| Number::parse(cell, it).is_some());
            let is_misread = self.number(cell).is_none() && cell.contains(['.', ',']);
            return (is_number && is_misread).then_some(DECIMAL_ADVICE);
        }
        let moment = Moment::parse(cell).filter(|_| data_type.is_temporal())?;
        if moment.day.read(self.order_for(&moment)).is_none() {
            return Some(DATE_ORDER_ADVICE);
        }
        let is_zoned = matches!(data_type, DataType::Timestamp(_, Some(_)));
        (moment.is_zoned() && !is_zoned).then_some("a time with an offset needs TIMESTAMPTZ")
    }

    fn number<'a>(&self, cell: &'a str) -> Option<Number<'a>> {
        let number = match self.spelling.mark {
            Some(mark) => Number::parse(cell, mark)
                .filter(|number| !number.is_grouped || self.spelling.has_groups)?,
            None => with_one_meaning(cell)?,
        };
        (self.is_declared || !number.is_code()).then_some(number)
    }

    #[inline]
    fn integer<T: TryFrom<i64> + TryFrom<i128>>(&self, cell: &str) -> Option<T> {
        match short_integer(cell) {
            Some(integer) => T::try_from(integer).ok(),
            None => T::try_from(self.long_integer(cell)?).ok(),
        }
    }

    fn long_integer(&self, cell: &str) -> Option<i128> {
        let number = self.number(cell)?;
        let is_float = number.fraction.is_some() || number.exponent.is_some();
        (self.is_declared || !is_float).then(|| number.scaled(0)?.to_i128())?
    }

    fn decimal(&self, cell: &str, precision: u8, scale: i8) -> Option<i256> {
        let number = (self.number(cell)).filter(|it| self.is_declared || it.exponent.is_none())?;
        let value = number.scaled(scale)?;
        Decimal256Type::is_valid_decimal_precision(value, precision).then_some(value)
    }

    fn single(&self, cell: &str) -> Option<f32> {
        match self.number(cell) {
            Some(number) => number.to_float(),
            None => self.named_float(cell).map(|value| value as f32),
        }
    }

    #[inline]
    fn double(&self, cell: &str) -> Option<f64> {
        let short = self.spelling.mark.and_then(|mark| short_float(cell, mark));
        short.or_else(|| match self.number(cell) {
            Some(number) if self.is_declared => number.to_float(),
            Some(number) => number.to_exact_float(),
            None => self.named_float(cell),
        })
    }

    fn named_float(&self, cell: &str) -> Option<f64> {
        match self.is_declared && !cell.contains(|it: char| it.is_ascii_digit()) {
            true => cell.parse().ok(),
            false => named_float(cell),
        }
    }

    fn order_for(&self, moment: &Moment) -> Option<DateOrder> {
        let only = moment.day.only_order().filter(|_| self.is_declared);
        self.spelling.order.or(only)
    }

    fn date(&self, cell: &str) -> Option<i32> {
        match Moment::parse(cell) {
            Some(moment) if moment.time.is_some() && !self.is_declared => None,
            Some(moment) => moment.days(self.order_for(&moment)),
            // `20240131`, and years past 9999.
            None if self.is_declared && !cell.contains(':') => Date32Type::parse(cell),
            None => None,
        }
    }

    fn timestamp(&self, cell: &str, unit: TimeUnit, zone: Option<Tz>) -> Option<i64> {
        let moment = Moment::parse(cell)?;
        let fits = moment.is_zoned() == zone.is_some() || self.is_declared && zone.is_some();
        fits.then(|| moment.ticks(self.order_for(&moment), unit, zone))?
    }
}

fn with_one_meaning(cell: &str) -> Option<Number<'_>> {
    let with_point = Number::parse(cell, DecimalMark::Point);
    let with_comma = Number::parse(cell, DecimalMark::Comma);
    match cell.contains(['.', ',']) {
        true => with_point.xor(with_comma),
        false => with_point,
    }
}

/// Without the spaces around it, no-break ones too.
#[inline]
pub fn trim(cell: &str) -> &str {
    match cell.as_bytes() {
        [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] => cell,
        _ => cell.trim_matches([' ', '\t', '\u{a0}']),
    }
}

pub fn boolean(cell: &str) -> Option<bool> {
    let is_true = cell.eq_ignore_ascii_case("true");
    (is_true || cell.eq_ignore_ascii_case("false")).then_some(is_true)
}

/// The cell's value, or null if it has only spaces.
#[inline]
fn parse_cell<T>(
    at: usize,
    cell: Option<Cow<'_, str>>,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, Misfit> {
    match cell.as_deref().map(trim) {
        None | Some("") => Ok(None),
        Some(cell) => parse(cell).map(Some).ok_or(Misfit(at)),
    }
}

fn values<'a, T: ArrowPrimitiveType>(
    cells: impl ExactSizeIterator<Item = Option<Cow<'a, str>>>,
    parse: impl Fn(&str) -> Option<T::Native>,
) -> Result<PrimitiveArray<T>, Misfit> {
    let mut builder = PrimitiveBuilder::<T>::with_capacity(cells.len());
    for (at, cell) in cells.enumerate() {
        builder.append_option(parse_cell(at, cell, &parse)?);
    }
    Ok(builder.finish())
}

fn array<'a, T: ArrowPrimitiveType>(
    cells: impl ExactSizeIterator<Item = Option<Cow<'a, str>>>,
    data_type: &DataType,
    parse: impl Fn(&str) -> Option<T::Native>,
) -> Result<ArrayRef, Misfit> {
    let values = values::<T>(cells, parse)?;
    Ok(Arc::new(values.with_data_type(data_type.clone())))
}

fn booleans<'a>(cells: impl Iterator<Item = Option<Cow<'a, str>>>) -> Result<ArrayRef, Misfit> {
    let values = cells
        .enumerate()
        .map(|(at, it)| parse_cell(at, it, boolean));
    let values: Vec<_> = values.collect::<Result<_, _>>()?;
    Ok(Arc::new(BooleanArray::from(values)))
}

fn nulls<'a>(
    mut cells: impl ExactSizeIterator<Item = Option<Cow<'a, str>>>,
) -> Result<ArrayRef, Misfit> {
    let rows = cells.len();
    match cells.position(|cell| cell.is_some()) {
        Some(at) => Err(Misfit(at)),
        None => Ok(Arc::new(NullArray::new(rows))),
    }
}

fn strings<'a>(cells: impl ExactSizeIterator<Item = Option<Cow<'a, str>>>) -> StringArray {
    let mut builder = StringBuilder::with_capacity(cells.len(), cells.len() * 8);
    cells.for_each(|cell| builder.append_option(cell));
    builder.finish()
}

/// Arrow reads the rarer types, and gives null for a cell that it cannot read.
fn by_casting(cells: &StringArray, data_type: &DataType) -> Result<ArrayRef, Misfit> {
    let array = cast(cells, data_type).map_err(|_| Misfit(0))?;
    if array.null_count() == cells.null_count() {
        return Ok(array);
    }
    let is_lost = |&at: &usize| array.is_null(at) && cells.is_valid(at);
    Err(Misfit((0..cells.len()).find(is_lost).unwrap_or(0)))
}
