//! The keys in the names of folders, such as `day=2024-05-01`.

use std::borrow::Cow;

use datafusion::arrow::datatypes::Field;
use datafusion::common::{Result, ScalarValue, plan_err};
use percent_encoding::percent_decode_str;

use super::text::{Converter, Spelling};

/// Hive's name for null, which other engines know.
pub const HIVE_NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// A folder's key and value. Engines escape different symbols, so only these can be compared.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub name: String,
    pub value: Option<String>,
}

impl Key {
    pub fn of(folder: &str) -> Option<Self> {
        let (name, value) = folder.split_once('=')?;
        Some(Self {
            name: unescape(name),
            value: (value != HIVE_NULL).then(|| unescape(value)),
        })
    }

    /// Its value in a column's type.
    pub fn read(&self, column: &Field) -> Result<ScalarValue> {
        let converter = Converter {
            spelling: Spelling::PLAIN,
            is_declared: true,
        };
        let cell = self.value.as_deref().map(Cow::Borrowed);
        match converter.convert([cell].into_iter(), column.data_type()) {
            Ok(array) => ScalarValue::try_from_array(&array, 0),
            Err(_) => {
                let (name, value) = (&self.name, self.value.as_deref().unwrap_or_default());
                plan_err!(
                    "the folder {name}={value} does not fit {}",
                    column.data_type()
                )
            }
        }
    }
}

fn unescape(text: &str) -> String {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map_or_else(|_| text.to_owned(), Cow::into_owned)
}

/// The one of `names` that is `wanted`, or else the only one that is in another letter case.
pub fn find_name<'a>(
    names: impl Iterator<Item = &'a str> + Clone,
    wanted: &str,
) -> Option<&'a str> {
    if let Some(exact) = names.clone().find(|&name| name == wanted) {
        return Some(exact);
    }
    let lower = wanted.to_lowercase();
    let mut similar = names.filter(|name| name.to_lowercase() == lower);
    let first = similar.next()?;
    similar.all(|other| other == first).then_some(first)
}
