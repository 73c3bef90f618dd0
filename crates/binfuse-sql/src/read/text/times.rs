//! Dates and times in their usual spellings.

use chrono::{NaiveDate, NaiveTime, Offset, TimeZone};
use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::datatypes::{Date32Type, TimeUnit};
use serde::{Deserialize, Serialize};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// How to read a date such as `03/04/2024`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// The date that a spelling gives in each order. At least one exists.
#[derive(Clone, Copy, Debug)]
pub struct Day {
    pub day_first: Option<NaiveDate>,
    pub month_first: Option<NaiveDate>,
}

impl Day {
    fn certain(year: u32, month: u32, day: u32) -> Option<Self> {
        let date = Some(NaiveDate::from_ymd_opt(year as i32, month, day)?);
        Some(Self {
            day_first: date,
            month_first: date,
        })
    }

    fn in_either_order(year: u32, first: u32, second: u32) -> Option<Self> {
        let day_first = NaiveDate::from_ymd_opt(year as i32, second, first);
        let month_first = NaiveDate::from_ymd_opt(year as i32, first, second);
        day_first.or(month_first).map(|_| Self {
            day_first,
            month_first,
        })
    }

    /// The order in which it is a date, if there is just one.
    pub fn only_order(self) -> Option<DateOrder> {
        match (self.day_first, self.month_first) {
            (None, _) => Some(DateOrder::MonthFirst),
            (_, None) => Some(DateOrder::DayFirst),
            _ => None,
        }
    }

    /// Without an order, only a date that is the same in both.
    pub fn read(self, order: Option<DateOrder>) -> Option<NaiveDate> {
        match order {
            Some(DateOrder::DayFirst) => self.day_first,
            Some(DateOrder::MonthFirst) => self.month_first,
            None => self
                .day_first
                .filter(|_| self.day_first == self.month_first),
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Time {
    /// Since midnight.
    pub seconds: u32,
    pub nanoseconds: u32,
    /// How many digits its fraction of a second was written with.
    pub scale: usize,
    /// Seconds east of UTC.
    pub offset: Option<i32>,
}

/// A date, with or without a time.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub day: Day,
    pub time: Option<Time>,
}

impl Moment {
    pub fn parse(text: &str) -> Option<Self> {
        let mut cursor = Cursor(text.as_bytes());
        let day = cursor.day()?;
        if cursor.0.is_empty() {
            return Some(Self { day, time: None });
        }
        cursor.skip(b",");
        cursor.skip(b"Tt ")?;
        let mut time = cursor.time()?;
        cursor.skip(b" ");
        if !cursor.0.is_empty() {
            time.offset = Some(offset(cursor, day, time)?);
        }
        let time = Some(time);
        Some(Self { day, time })
    }

    pub fn is_zoned(&self) -> bool {
        self.time.is_some_and(|time| time.offset.is_some())
    }

    /// Days since 1970, unless it has a time of day that these would lose.
    pub fn days(&self, order: Option<DateOrder>) -> Option<i32> {
        let time = self.time.unwrap_or_default();
        let is_midnight = time.seconds == 0 && time.nanoseconds == 0;
        let date = (self.day.read(order)).filter(|_| is_midnight && !self.is_zoned())?;
        Some(Date32Type::from_naive_date(date))
    }

    /// Units since 1970, if that is exact. A time without an offset is taken to be in `zone`.
    pub fn ticks(&self, order: Option<DateOrder>, unit: TimeUnit, zone: Option<Tz>) -> Option<i64> {
        let (date, time) = (self.day.read(order)?, self.time.unwrap_or_default());
        let offset = match (time.offset, zone) {
            (Some(offset), _) => offset,
            (None, Some(zone)) => offset_in(zone, date, time)?,
            (None, None) => 0,
        };
        let days = i64::from(Date32Type::from_naive_date(date));
        let seconds = days * 86_400 + i64::from(time.seconds) - i64::from(offset);
        let (per_second, nanoseconds) = match unit {
            TimeUnit::Second => (1, 1_000_000_000),
            TimeUnit::Millisecond => (1_000, 1_000_000),
            TimeUnit::Microsecond => (1_000_000, 1_000),
            TimeUnit::Nanosecond => (1_000_000_000, 1),
        };
        if time.nanoseconds % nanoseconds != 0 {
            return None;
        }
        (seconds.checked_mul(per_second)?).checked_add(i64::from(time.nanoseconds / nanoseconds))
    }
}

/// `Z`, `UTC`, `-04`, `+0530`, `+05:30` or `Europe/Oslo`.
fn offset(mut cursor: Cursor<'_>, day: Day, time: Time) -> Option<i32> {
    let Some(sign) = cursor.skip(b"+-") else {
        return match std::str::from_utf8(cursor.0).ok()? {
            "Z" | "z" | "UTC" | "GMT" => Some(0),
            name if name.contains('/') => offset_in(name.parse().ok()?, day.read(None)?, time),
            _ => None,
        };
    };
    let hours = cursor.number(2, 2)?;
    let mut minutes = 0;
    if !cursor.0.is_empty() {
        cursor.skip(b":");
        minutes = cursor.number(2, 2)?;
    }
    let seconds = (hours * 3600 + minutes * 60) as i32;
    (cursor.0.is_empty() && hours < 24 && minutes < 60).then_some(if sign == b'-' {
        -seconds
    } else {
        seconds
    })
}

/// There is none in the hours that a change of clocks skips or repeats.
fn offset_in(zone: Tz, date: NaiveDate, time: Time) -> Option<i32> {
    let local = date.and_time(NaiveTime::from_num_seconds_from_midnight_opt(
        time.seconds,
        0,
    )?);
    let offset = zone.offset_from_local_datetime(&local).single()?;
    Some(offset.fix().local_minus_utc())
}

/// The text that is still to be read.
struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    /// Takes the next byte if it is one of these.
    #[inline]
    fn skip(&mut self, symbols: &[u8]) -> Option<u8> {
        let (&first, rest) = self.0.split_first()?;
        symbols.contains(&first).then(|| {
            self.0 = rest;
            first
        })
    }

    #[inline]
    fn number(&mut self, min_digits: usize, max_digits: usize) -> Option<u32> {
        let (mut value, mut count) = (0, 0);
        while count < max_digits
            && let Some(digit @ b'0'..=b'9') = self.0.get(count)
        {
            value = value * 10 + u32::from(digit - b'0');
            count += 1;
        }
        self.0 = &self.0[count..];
        (count >= min_digits).then_some(value)
    }

    /// An English name, whole or cut to three letters.
    fn month(&mut self) -> Option<u32> {
        let letters = self.0.iter().take_while(|it| it.is_ascii_alphabetic());
        let (word, rest) = self.0.split_at(letters.take(10).count());
        self.0 = rest;
        let is_named = |name: &&str| {
            word.eq_ignore_ascii_case(name.as_bytes())
                || word.eq_ignore_ascii_case(&name.as_bytes()[..3])
        };
        MONTHS.iter().position(is_named).map(|at| at as u32 + 1)
    }

    /// `2024-01-31`, `2024/01/31`, `31.01.2024`, `1/31/2024`, `31 Jan 2024` or `January 31, 2024`.
    fn day(&mut self) -> Option<Day> {
        if self.0.first()?.is_ascii_alphabetic() {
            let month = self.month()?;
            self.skip(b" ")?;
            let day = self.number(1, 2)?;
            self.skip(b",");
            self.skip(b" ")?;
            return Day::certain(self.number(4, 4)?, month, day);
        }
        let before = self.0.len();
        let first = self.number(1, 4)?;
        if before - self.0.len() == 4 {
            let separator = self.skip(b"-/")?;
            let month = self.number(1, 2)?;
            self.skip(&[separator])?;
            return Day::certain(first, month, self.number(1, 2)?);
        }
        let separator = (before - self.0.len() <= 2).then(|| self.skip(b"-/. "))??;
        if self.0.first()?.is_ascii_alphabetic() {
            let month = self.month()?;
            self.skip(&[separator])?;
            return Day::certain(self.number(4, 4)?, month, first);
        }
        let second = self.number(1, 2).filter(|_| separator != b' ')?;
        self.skip(&[separator])?;
        Day::in_either_order(self.number(4, 4)?, first, second)
    }

    /// `7:30`, `07:30:15.25` or `7:30 PM`.
    fn time(&mut self) -> Option<Time> {
        let mut hours = self.number(1, 2)?;
        self.skip(b":")?;
        let minutes = self.number(2, 2)?;
        let mut time = Time::default();
        if self.skip(b":").is_some() {
            time.seconds = self.number(2, 2).filter(|&seconds| seconds < 60)?;
            if self.skip(b".").is_some() {
                let before = self.0.len();
                let fraction = self.number(1, 9)?;
                time.scale = before - self.0.len();
                time.nanoseconds = fraction * 10_u32.pow(9 - time.scale as u32);
                while self.skip(b"0").is_some() {}
            }
        }
        if let [
            b' ',
            half @ (b'A' | b'P' | b'a' | b'p'),
            b'M' | b'm',
            rest @ ..,
        ] = self.0
            && (1..=12).contains(&hours)
            && rest.first().is_none_or(|next| !next.is_ascii_alphabetic())
        {
            hours = hours % 12 + 12 * u32::from(half.eq_ignore_ascii_case(&b'p'));
            self.0 = rest;
        }
        time.seconds += hours * 3600 + minutes * 60;
        (hours < 24 && minutes < 60).then_some(time)
    }
}
