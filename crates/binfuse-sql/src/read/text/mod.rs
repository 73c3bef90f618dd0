//! CSV and JSON, read on all cores and with no value changed.
//!
//! `chunks` cuts a file into whole rows, and `csv` or `json` cut those into cells. To learn a table's
//! columns, `survey` gathers `evidence` from the cells, of which `verdict` makes types. To read it,
//! `source` hands the chunks to `decoder`, for which `convert` makes arrays.

mod chunks;
mod convert;
mod csv;
mod decoder;
mod evidence;
mod json;
mod numbers;
mod options;
mod place;
mod shape;
mod source;
mod survey;
mod times;
mod verdict;

use serde::{Deserialize, Serialize};

pub use chunks::Opener;
pub use convert::{Converter, Spelling};
pub use csv::unnamed;
pub use decoder::Reading;
pub use numbers::DecimalMark;
pub use options::{OWN_OPTIONS, TextOptions, choice};
pub use place::Malformed;
pub use source::TextSource;
pub use survey::{Inferred, Survey};
pub use verdict::Doubt;

/// Where a table's types come from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Basis {
    Declared,
    /// From its first rows. If a later one does not fit, they are taken from all rows.
    Sample,
    AllRows,
}
