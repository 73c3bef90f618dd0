//! What a statement has said about its CSV or JSON files.

use std::collections::HashMap;

use datafusion::catalog::Session;
use datafusion::common::{GetExt, Result, plan_datafusion_err, plan_err};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::csv::CsvFormat;
use datafusion::datasource::file_format::json::JsonFormat;
use serde::{Deserialize, Serialize};

use super::csv::Dialect;
use super::numbers::DecimalMark;
use super::times::DateOrder;

const DECIMAL: &str = "binfuse.decimal";
const DATE_ORDER: &str = "binfuse.date_order";
const SKIP_ROWS: &str = "binfuse.skip_rows";

/// The options that DataFusion does not know.
pub const OWN_OPTIONS: [&str; 3] = [DECIMAL, DATE_ORDER, SKIP_ROWS];

pub const DECIMAL_ADVICE: &str =
    "give the decimal mark with CREATE EXTERNAL TABLE ... OPTIONS ('binfuse.decimal' ',') or '.'";
pub const DATE_ORDER_ADVICE: &str =
    "give the order with CREATE EXTERNAL TABLE ... OPTIONS ('binfuse.date_order' 'dmy') or 'mdy'";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TextOptions {
    /// There are none for JSON.
    pub csv: Option<CsvOptions>,
    /// Such as `gz`, or empty.
    pub compression: String,
    pub decimal: Option<DecimalMark>,
    pub date_order: Option<DateOrder>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CsvOptions {
    pub dialect: Dialect,
    pub is_delimiter_declared: bool,
    pub has_header: bool,
    /// The lines above the header, if they are declared.
    pub skip_rows: Option<usize>,
    pub allows_short_rows: bool,
    pub is_all_text: bool,
    /// A cell that means null, as an empty one does.
    pub null_value: Option<String>,
}

impl TextOptions {
    /// There are none unless the format is CSV or JSON. `given` are the statement's own.
    pub fn of(
        format: &dyn FileFormat,
        given: &HashMap<String, String>,
        state: &dyn Session,
    ) -> Result<Option<Self>> {
        let csv = format.downcast_ref::<CsvFormat>();
        let applies = |key: &str| csv.is_some() || key == DATE_ORDER && format.is::<JsonFormat>();
        if let Some(key) = (OWN_OPTIONS.iter()).find(|&&it| given.contains_key(it) && !applies(it))
        {
            return plan_err!("{key} is an option for CSV");
        }
        if csv.is_none() && !format.is::<JsonFormat>() {
            return Ok(None);
        }
        let compression = format.compression_type().map(|it| it.get_ext());
        let marks = [(".", DecimalMark::Point), (",", DecimalMark::Comma)];
        let orders = [("dmy", DateOrder::DayFirst), ("mdy", DateOrder::MonthFirst)];
        Ok(Some(Self {
            csv: csv.map(|it| CsvOptions::of(it, given, state)).transpose()?,
            compression: compression.unwrap_or_default().replace('.', ""),
            decimal: choice(given, DECIMAL, marks)?,
            date_order: choice(given, DATE_ORDER, orders)?,
        }))
    }
}

impl CsvOptions {
    fn of(
        format: &CsvFormat,
        given: &HashMap<String, String>,
        state: &dyn Session,
    ) -> Result<Self> {
        let csv = format.options();
        if csv.null_regex.is_some() {
            return plan_err!(
                "format.null_regex is not supported; use format.null_value or nullif"
            );
        }
        let symbols = [csv.escape, csv.comment, csv.terminator]
            .into_iter()
            .flatten();
        if !(symbols.chain([csv.delimiter, csv.quote])).all(|symbol| symbol.is_ascii()) {
            return plan_err!("the delimiter and the other symbols of CSV must be ASCII");
        }
        let skip_rows = given.get(SKIP_ROWS).map(|lines| {
            (lines.parse()).map_err(|_| plan_datafusion_err!("{SKIP_ROWS} is a number of lines"))
        });
        Ok(Self {
            dialect: Dialect {
                delimiter: csv.delimiter,
                quote: csv.quote,
                escape: csv.escape.filter(|&escape| escape != csv.quote),
                comment: csv.comment,
                terminator: csv.terminator,
                is_padded: false,
            },
            is_delimiter_declared: given.contains_key("format.delimiter"),
            has_header: (csv.has_header).unwrap_or(state.config_options().catalog.has_header),
            skip_rows: skip_rows.transpose()?,
            allows_short_rows: csv.truncated_rows == Some(true),
            is_all_text: csv.schema_infer_max_rec == Some(0),
            null_value: csv.null_value.clone(),
        })
    }
}

/// The value of an option that has two.
pub fn choice<T: Copy>(
    given: &HashMap<String, String>,
    key: &str,
    choices: [(&str, T); 2],
) -> Result<Option<T>> {
    let Some(text) = given.get(key) else {
        return Ok(None);
    };
    let [(one, _), (other, _)] = choices;
    match choices.iter().find(|it| it.0.eq_ignore_ascii_case(text)) {
        Some(&(_, value)) => Ok(Some(value)),
        None => plan_err!("{key} is '{one}' or '{other}', not '{text}'"),
    }
}
