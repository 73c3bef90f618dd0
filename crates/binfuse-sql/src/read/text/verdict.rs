//! The type that holds every cell of a column unchanged, or the reason why only text does.

use datafusion::arrow::datatypes::{DataType, TimeUnit};

use super::convert::Spelling;
use super::evidence::Form::{self, *};
use super::evidence::{Evidence, Extent, Family};
use super::numbers::{DECIMAL128_DIGITS, DECIMAL256_DIGITS, DecimalMark};
use super::options::{DATE_ORDER_ADVICE, DECIMAL_ADVICE, TextOptions};
use super::place::Place;
use super::times::DateOrder;

const ONLY_POINT: [Form; 2] = [DecimalPoint, GroupsAndPoint];
const ONLY_COMMA: [Form; 2] = [DecimalComma, GroupsAndComma];

/// Why a column that looks like numbers or dates is text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    /// A cell is not of the column's family.
    Stray(Family),
    /// It is mostly text, but has digits, as `5 kg` does.
    Text,
    Code,
    TwoNumbers,
    OtherMark,
    /// `"10,20"` among commas may be a list.
    NumberOrList,
    ManyDigits,
    TwoDates,
    OtherOrder,
    OtherZoning,
    PastNanoseconds,
}

impl Obstacle {
    /// Whether it is sure to hold numbers or dates, so that its order as text means nothing.
    pub fn is_of_spelling(self) -> bool {
        matches!(
            self,
            Self::TwoNumbers | Self::OtherMark | Self::TwoDates | Self::OtherOrder
        )
    }

    /// Follows "line 3 has this cell, which".
    pub fn explain(self, cell: &str, is_csv: bool) -> String {
        match self {
            Self::Stray(family) => {
                let wanted = match family {
                    Family::Date => "a date",
                    Family::Boolean => "true or false",
                    _ => "a number",
                };
                let cell = cell.replace('\'', "''");
                let remedy = match is_csv {
                    true => format!(
                        "make it null with CREATE EXTERNAL TABLE ... OPTIONS ('format.null_value' '{cell}')"
                    ),
                    false => "make it null with try_cast".to_owned(),
                };
                format!("is not {wanted}; mend it, or {remedy}")
            }
            Self::Text if !is_csv => "is in quotes; cast it or declare the column".to_owned(),
            Self::Text => "is no number or date in a known spelling; convert it in SQL".to_owned(),
            Self::Code if is_csv => {
                "is written as a code; for numbers, declare the column".to_owned()
            }
            Self::Code => "is in quotes; for numbers, cast it or declare the column".to_owned(),
            Self::TwoNumbers => format!("can be read as two numbers; {DECIMAL_ADVICE}"),
            Self::OtherMark => format!("has another decimal mark than the rest; {DECIMAL_ADVICE}"),
            Self::NumberOrList => format!("can be a number or a list; {DECIMAL_ADVICE}"),
            Self::ManyDigits => "no number holds unchanged; to round it, declare DOUBLE".to_owned(),
            Self::TwoDates => format!("can be read as two dates; {DATE_ORDER_ADVICE}"),
            Self::OtherOrder => format!("is in another order than the rest; {DATE_ORDER_ADVICE}"),
            Self::OtherZoning => "mixes times with and without an offset; \
                to read those without one as UTC, declare TIMESTAMPTZ"
                .to_owned(),
            Self::PastNanoseconds => {
                "is out of the reach of nanoseconds; declare TIMESTAMP(6)".to_owned()
            }
        }
    }
}

/// An obstacle, and the first cell that shows it.
#[derive(Clone, Debug)]
pub struct Doubt {
    pub obstacle: Obstacle,
    pub place: Place,
}

impl Doubt {
    fn is_open(&self) -> bool {
        matches!(self.obstacle, Obstacle::TwoNumbers | Obstacle::TwoDates)
    }
}

/// One column's evidence, and what else bears on it.
pub struct Case<'a> {
    pub evidence: &'a Evidence,
    pub options: &'a TextOptions,
    /// The file may have decimal commas, or the column is declared whole, so `1.000` may be a thousand.
    pub suspects_thousands: bool,
    /// Its fields are not split at commas, so decimal commas may yet come in any column.
    pub may_have_commas: bool,
    pub is_split_at_commas: bool,
}

pub fn has_decimal_commas(evidence: &Evidence) -> bool {
    evidence.first(&ONLY_COMMA).is_some() && main_family(evidence) == Family::Number
}

pub fn has_decimal_points(evidence: &Evidence) -> bool {
    evidence.first(&ONLY_POINT).is_some() && main_family(evidence) == Family::Number
}

/// That of the most cells. Text loses a tie.
fn main_family(evidence: &Evidence) -> Family {
    let families = [Family::Text, Family::Boolean, Family::Date, Family::Number];
    let main = families.into_iter().max_by_key(|&it| evidence.count(it));
    main.unwrap_or(Family::Text)
}

impl Case<'_> {
    /// The column's type, or why it is text although it looks like something else.
    pub fn infer(&self) -> Result<(DataType, Spelling), Doubt> {
        let plain = |data_type| Ok((data_type, Spelling::default()));
        let family = main_family(self.evidence);
        if self.evidence.count(family) == 0 {
            return plain(match self.evidence.has(Spaces) {
                true => DataType::Utf8,
                false => DataType::Null,
            });
        }
        let mut firsts = self.evidence.firsts.iter();
        let stray = firsts.find(|(form, _)| form.family().is_some_and(|other| other != family));
        match (family, stray) {
            (Family::Text, _) => {
                let first = self.evidence.first(&[Text]);
                if first.is_some_and(|(_, it)| it.cell.contains(char::is_numeric))
                    || stray.is_some()
                {
                    self.refuse(&[Text], Obstacle::Text)?;
                }
                plain(DataType::Utf8)
            }
            (_, Some((_, place))) => Err(Doubt {
                obstacle: Obstacle::Stray(family),
                place: place.clone(),
            }),
            (Family::Boolean, None) => plain(DataType::Boolean),
            (Family::Number, None) => self.numbers(),
            (Family::Date, None) => self.dates(),
        }
    }

    /// How a column of a declared type is spelled. Where that is not known, each cell has to have
    /// one meaning by itself.
    pub fn spelling(&self) -> Spelling {
        let is_known = self.shown_mark().is_some() || !self.suspects_thousands;
        let numbers = self.number_spelling().ok().filter(|_| is_known);
        Spelling {
            order: self.shown_order(),
            ..numbers.unwrap_or_default()
        }
    }

    /// Fails if a cell has one of these forms.
    fn refuse(&self, forms: &[Form], obstacle: Obstacle) -> Result<(), Doubt> {
        match self.evidence.first(forms) {
            Some((_, place)) => Err(Doubt {
                obstacle,
                place: place.clone(),
            }),
            None => Ok(()),
        }
    }

    /// That of the options, or of the first cell that allows only one.
    fn shown_mark(&self) -> Option<DecimalMark> {
        let first = self.evidence.first(&[ONLY_POINT, ONLY_COMMA].concat());
        (self.options.decimal).or(first.map(|(form, _)| match ONLY_POINT.contains(form) {
            true => DecimalMark::Point,
            false => DecimalMark::Comma,
        }))
    }

    /// That of the options, or of the first cell that allows only one.
    fn shown_order(&self) -> Option<DateOrder> {
        let first = self.evidence.first(&[DayFirst, MonthFirst]);
        (self.options.date_order).or(first.map(|(form, _)| match form {
            MonthFirst => DateOrder::MonthFirst,
            _ => DateOrder::DayFirst,
        }))
    }

    /// Whether later cells may yet tell how the cells so far are to be read.
    pub fn is_open(&self) -> bool {
        let doubts = [self.number_spelling().err(), self.date_order().err()];
        let may_be_thousands = self.evidence.has(PointOrThousands) && self.shown_mark().is_none();
        self.evidence.count(Family::Text) == 0
            && (doubts.iter().flatten().any(Doubt::is_open)
                || may_be_thousands && self.may_have_commas)
    }

    fn number_spelling(&self) -> Result<Spelling, Doubt> {
        let mark = self.shown_mark();
        if mark.is_none() && self.suspects_thousands {
            self.refuse(&[PointOrThousands], Obstacle::TwoNumbers)?;
        }
        if mark.is_none() {
            self.refuse(&[PointGroups], Obstacle::TwoNumbers)?;
        }
        let mark = mark.unwrap_or(DecimalMark::Point);
        let (proof, groups, foreign) = match mark {
            DecimalMark::Point => (
                GroupsAndPoint,
                [CommaOrThousands, CommaGroups],
                [DecimalComma, GroupsAndComma, PointGroups],
            ),
            DecimalMark::Comma => (
                GroupsAndComma,
                [PointOrThousands, PointGroups],
                [DecimalPoint, GroupsAndPoint, CommaGroups],
            ),
        };
        self.refuse(&foreign, Obstacle::OtherMark)?;
        let has_groups = self.options.decimal.is_some() || self.evidence.has(proof);
        if !has_groups {
            self.refuse(&groups, Obstacle::TwoNumbers)?;
        }
        Ok(Spelling {
            mark: Some(mark),
            has_groups,
            order: None,
        })
    }

    fn numbers(&self) -> Result<(DataType, Spelling), Doubt> {
        self.refuse(&[Code], Obstacle::Code)?;
        if self.is_split_at_commas && self.options.decimal.is_none() {
            self.refuse(&[DecimalComma], Obstacle::NumberOrList)?;
        }
        let spelling = self.number_spelling()?;
        let extent = (self.evidence).extent(spelling.mark.unwrap_or(DecimalMark::Point));
        if !extent.has_fraction && !self.evidence.has(Float) {
            self.refuse(&[CodeOrExponent], Obstacle::Code)?;
        }
        let data_type = number_type(extent);
        if data_type.is_none() {
            self.refuse(&[ManyDigits], Obstacle::ManyDigits)?;
        }
        Ok((data_type.unwrap_or(DataType::Utf8), spelling))
    }

    fn date_order(&self) -> Result<Option<DateOrder>, Doubt> {
        let order = self.shown_order();
        match order {
            Some(DateOrder::DayFirst) => self.refuse(&[MonthFirst], Obstacle::OtherOrder)?,
            Some(DateOrder::MonthFirst) => self.refuse(&[DayFirst], Obstacle::OtherOrder)?,
            None => self.refuse(&[EitherOrder], Obstacle::TwoDates)?,
        }
        Ok(order)
    }

    fn dates(&self) -> Result<(DataType, Spelling), Doubt> {
        let spelling = Spelling {
            order: self.date_order()?,
            ..Spelling::default()
        };
        let is_zoned = matches!(self.evidence.first(&[Zoned, Naive]), Some((Zoned, _)));
        let other = if is_zoned { Naive } else { Zoned };
        self.refuse(&[other], Obstacle::OtherZoning)?;
        let unit = match self.evidence.time_scale {
            None => return Ok((DataType::Date32, spelling)),
            Some(0) => TimeUnit::Second,
            Some(1..=3) => TimeUnit::Millisecond,
            Some(4..=6) => TimeUnit::Microsecond,
            Some(_) => {
                self.refuse(&[PastNanoseconds], Obstacle::PastNanoseconds)?;
                TimeUnit::Nanosecond
            }
        };
        let zone = is_zoned.then(|| "UTC".into());
        Ok((DataType::Timestamp(unit, zone), spelling))
    }
}

/// The first of these that holds every number: BIGINT, its unsigned kin, DOUBLE and DECIMAL.
fn number_type(extent: Extent) -> Option<DataType> {
    let is_whole = !extent.has_fraction && !extent.has_exponent;
    let digits = extent.whole_digits + extent.scale;
    let scale = extent.scale as i8;
    if is_whole && !extent.is_past_signed {
        Some(DataType::Int64)
    } else if is_whole && !extent.is_past_unsigned && !extent.has_negative {
        Some(DataType::UInt64)
    } else if !is_whole && !extent.is_past_float {
        Some(DataType::Float64)
    } else if extent.has_exponent || digits > DECIMAL256_DIGITS {
        None
    } else if digits > DECIMAL128_DIGITS {
        Some(DataType::Decimal256(DECIMAL256_DIGITS as u8, scale))
    } else {
        Some(DataType::Decimal128(DECIMAL128_DIGITS as u8, scale))
    }
}
