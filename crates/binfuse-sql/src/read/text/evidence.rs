//! What the cells of a column have shown. [`verdict`](super::verdict) makes a type of it.

use datafusion::arrow::datatypes::TimeUnit;

use super::convert::{boolean, trim};
use super::numbers::DecimalMark::{self, Comma, Point};
use super::numbers::{Number, named_float, short_integer};
use super::place::{Place, Text};
use super::times::{DateOrder, Moment};

/// Something that a cell can show. One cell may show several.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Spaces,
    Text,
    Boolean,

    /// `01067`, `+4722`, or a number in a JSON string.
    Code,
    /// `12E3`, which is a number only among floats.
    CodeOrExponent,
    Integer,
    /// `1e-5` or `NaN`.
    Float,
    /// `2.5`
    DecimalPoint,
    /// `2,5`
    DecimalComma,
    /// `1.000`
    PointOrThousands,
    /// `1,000`
    CommaOrThousands,
    /// `1,000.5`
    GroupsAndPoint,
    /// `1.000,5`
    GroupsAndComma,
    /// `1,000,000`
    CommaGroups,
    /// `1.000.000`
    PointGroups,
    /// No float keeps its digits.
    ManyDigits,

    /// A date or a time without an offset.
    Naive,
    Zoned,
    /// `31/01/2024`
    DayFirst,
    /// `01/31/2024`
    MonthFirst,
    /// `03/04/2024`
    EitherOrder,
    /// Nanoseconds reach only from 1677 to 2262.
    PastNanoseconds,
}

/// Forms that one column can hold together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Number,
    Date,
    Boolean,
    Text,
}

impl Form {
    pub fn family(self) -> Option<Family> {
        use Form::*;
        match self {
            Spaces => None,
            Text => Some(Family::Text),
            Boolean => Some(Family::Boolean),
            Code | CodeOrExponent | Integer | Float | DecimalPoint | DecimalComma
            | PointOrThousands | CommaOrThousands | GroupsAndPoint | GroupsAndComma
            | CommaGroups | PointGroups | ManyDigits => Some(Family::Number),
            Naive | Zoned | DayFirst | MonthFirst | EitherOrder | PastNanoseconds => {
                Some(Family::Date)
            }
        }
    }
}

/// The room that a column's numbers need, when they are read with one decimal mark.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    pub whole_digits: usize,
    pub scale: usize,
    pub has_fraction: bool,
    pub has_exponent: bool,
    pub has_negative: bool,
    pub is_past_signed: bool,
    pub is_past_unsigned: bool,
    pub is_past_float: bool,
}

impl Extent {
    fn of(number: Number<'_>) -> Self {
        let whole_digits = number.whole_digits();
        let mut extent = Self {
            whole_digits,
            scale: number.scale(),
            has_fraction: number.fraction.is_some(),
            has_exponent: number.exponent.is_some(),
            has_negative: number.is_negative(),
            ..Self::default()
        };
        if !number.is_short() {
            extent.is_past_float = number.to_exact_float().is_none();
        }
        if !number.is_short() && !extent.has_fraction {
            let value = number.scaled(0).and_then(|value| value.to_i128());
            extent.is_past_signed = value.is_none_or(|value| i64::try_from(value).is_err());
            extent.is_past_unsigned = value.is_none_or(|value| u64::try_from(value).is_err());
        }
        extent
    }

    fn widen(&mut self, other: Self) {
        self.whole_digits = self.whole_digits.max(other.whole_digits);
        self.scale = self.scale.max(other.scale);
        self.has_fraction |= other.has_fraction;
        self.has_exponent |= other.has_exponent;
        self.has_negative |= other.has_negative;
        self.is_past_signed |= other.is_past_signed;
        self.is_past_unsigned |= other.is_past_unsigned;
        self.is_past_float |= other.is_past_float;
    }
}

/// A cell as it is in the file, and the text that it is in.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub raw: &'a str,
    pub within: &'a Text<'a>,
}

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// The first cell of each form, in the order of the files.
    pub firsts: Vec<(Form, Place)>,
    /// A bit for each of those forms.
    forms: u32,
    /// The cells of each family.
    counts: [u64; 4],
    /// For each decimal mark.
    extents: [Extent; 2],
    /// The most digits in a fraction of a second, if any date has a time.
    pub time_scale: Option<usize>,
}

impl Evidence {
    pub fn has(&self, form: Form) -> bool {
        self.forms >> form as u32 & 1 == 1
    }

    /// The first cell that has any of these forms.
    pub fn first(&self, forms: &[Form]) -> Option<&(Form, Place)> {
        self.firsts.iter().find(|(form, _)| forms.contains(form))
    }

    pub fn count(&self, family: Family) -> u64 {
        self.counts[family as usize]
    }

    pub fn extent(&self, mark: DecimalMark) -> Extent {
        self.extents[mark as usize]
    }

    /// Adds what later cells have shown.
    pub fn merge(&mut self, later: Self) {
        let known = self.forms;
        let firsts = later.firsts.into_iter();
        (self.firsts).extend(firsts.filter(|(form, _)| known >> *form as u32 & 1 == 0));
        self.forms |= later.forms;
        for (count, more) in self.counts.iter_mut().zip(later.counts) {
            *count += more;
        }
        for (extent, other) in self.extents.iter_mut().zip(later.extents) {
            extent.widen(other);
        }
        self.time_scale = self.time_scale.max(later.time_scale);
    }

    /// Counts a cell whose form is known.
    #[inline]
    pub fn add(&mut self, form: Form, cell: Cell<'_>) {
        if let Some(family) = form.family() {
            self.counts[family as usize] += 1;
        }
        self.note(form, cell);
    }

    #[inline]
    fn note(&mut self, form: Form, cell: Cell<'_>) {
        if !self.has(form) {
            self.forms |= 1 << form as u32;
            self.firsts.push((form, cell.within.place(cell.raw)));
        }
    }

    /// Adds a cell of CSV, whose `value` is without any quotes.
    pub fn add_csv(&mut self, value: &str, cell: Cell<'_>) {
        let is_quoted = value.len() < cell.raw.len();
        let value = trim(value);
        let form = if value.is_empty() {
            Form::Spaces
        } else if let Some(form) = self.csv_number(value, is_quoted, cell) {
            form
        } else if let Some(moment) = Moment::parse(value) {
            self.moment(moment, cell)
        } else if boolean(value).is_some() {
            Form::Boolean
        } else {
            Form::Text
        };
        self.add(form, cell);
    }

    /// Adds a number of JSON, which has only one spelling.
    pub fn add_json_number(&mut self, cell: Cell<'_>) {
        let Some(number) = Number::parse(cell.raw, Point) else {
            return self.add(Form::Text, cell);
        };
        self.measure(number, Point, cell);
        let form = match (number.fraction, number.exponent) {
            (None, None) => Form::Integer,
            _ => Form::DecimalPoint,
        };
        self.add(form, cell);
    }

    fn measure(&mut self, number: Number<'_>, mark: DecimalMark, cell: Cell<'_>) {
        let extent = Extent::of(number);
        if extent.is_past_float {
            self.note(Form::ManyDigits, cell);
        }
        self.extents[mark as usize].widen(extent);
    }

    fn widen_both(&mut self, extent: Extent) {
        self.extents.iter_mut().for_each(|it| it.widen(extent));
    }

    fn csv_number(&mut self, value: &str, is_quoted: bool, cell: Cell<'_>) -> Option<Form> {
        if let Some(integer) = short_integer(value).filter(|it| it.abs() < 1 << 53) {
            self.widen_both(Extent {
                whole_digits: value.len() - usize::from(integer < 0),
                has_negative: integer < 0,
                ..Extent::default()
            });
            return Some(Form::Integer);
        }
        if named_float(value).is_some() {
            self.widen_both(Extent {
                has_exponent: true,
                ..Extent::default()
            });
            return Some(Form::Float);
        }
        let (with_point, with_comma) = (Number::parse(value, Point), Number::parse(value, Comma));
        let number = with_point.or(with_comma)?;
        for (number, mark) in [(with_point, Point), (with_comma, Comma)] {
            if let Some(number) = number {
                self.measure(number, mark, cell);
            }
        }
        let has_fraction = number.fraction.is_some();
        Some(match (with_point.is_some(), with_comma.is_some()) {
            _ if number.is_code() => Form::Code,
            (true, true) if has_fraction => Form::PointOrThousands,
            (true, true) if number.is_grouped => Form::CommaOrThousands,
            (true, true) => without_marks(number, is_quoted),
            (true, false) if !number.is_grouped => Form::DecimalPoint,
            (true, false) if has_fraction => Form::GroupsAndPoint,
            (true, false) => Form::CommaGroups,
            _ if !number.is_grouped => Form::DecimalComma,
            _ if has_fraction => Form::GroupsAndComma,
            _ => Form::PointGroups,
        })
    }

    fn moment(&mut self, moment: Moment, cell: Cell<'_>) -> Form {
        let order = moment.day.only_order();
        match order {
            Some(DateOrder::DayFirst) => self.note(Form::DayFirst, cell),
            Some(DateOrder::MonthFirst) => self.note(Form::MonthFirst, cell),
            None if moment.day.read(None).is_none() => self.note(Form::EitherOrder, cell),
            None => {}
        }
        let order = order.unwrap_or(DateOrder::DayFirst);
        if (moment.ticks(Some(order), TimeUnit::Nanosecond, None)).is_none() {
            self.note(Form::PastNanoseconds, cell);
        }
        self.time_scale = self.time_scale.max(moment.time.map(|time| time.scale));
        match moment.is_zoned() {
            true => Form::Zoned,
            false => Form::Naive,
        }
    }
}

/// A program prints `1e20` or `1.2E4`, but not `12E3`, and does not quote it.
fn without_marks(number: Number<'_>, is_quoted: bool) -> Form {
    match number.exponent {
        None => Form::Integer,
        Some(exponent) if exponent.starts_with(['-', '+']) => Form::Float,
        Some(_) if is_quoted || number.whole_digits() > 1 => Form::CodeOrExponent,
        Some(_) => Form::Float,
    }
}
