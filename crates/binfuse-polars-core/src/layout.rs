//! The Polars types that Arrow lacks, and the forms in which programs see them.
//!
//! | Polars | Here | In a program |
//! |---|---|---|
//! | Int128 | `Decimal128(39, 0)` | The same |
//! | UInt128 | `Decimal256(39, 0)` | The same |
//! | Enum | A dictionary, with its categories in the field's metadata | Its codes |

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayData, ArrayRef, AsArray, StringViewArray, UInt32Array, make_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef};
use binfuse::{Error, Result};

/// No decimal of Polars has this precision.
pub(crate) const INT128: DataType = DataType::Decimal128(39, 0);
pub(crate) const UINT128: DataType = DataType::Decimal256(39, 0);

const ENUM_KEY: &str = "_PL_ENUM_VALUES2";

/// Values in the form that programs see, and their Polars type.
#[derive(Clone, Debug)]
pub struct Column {
    /// The Polars type.
    pub field: Field,
    /// The values. There is at least one chunk.
    pub chunks: Vec<ArrayRef>,
}

impl Column {
    /// The values as one array.
    pub fn joined(&self) -> Result<ArrayRef> {
        match &self.chunks[..] {
            [only] => Ok(only.clone()),
            all => Ok(arrow::compute::concat(
                &all.iter().map(AsRef::as_ref).collect::<Vec<_>>(),
            )?),
        }
    }

    /// The values as one array in memory of its own. A plan keeps its edges between queries, and
    /// a Series may be a view of a NumPy array that changes meanwhile.
    pub(crate) fn copied(&self) -> Result<ArrayRef> {
        let nothing = self.chunks[0].slice(0, 0);
        let parts: Vec<_> = self
            .chunks
            .iter()
            .chain([&nothing])
            .map(AsRef::as_ref)
            .collect();
        Ok(arrow::compute::concat(&parts)?)
    }

    /// The number of values.
    pub fn rows(&self) -> usize {
        self.chunks.iter().map(Array::len).sum()
    }
}

/// An error's text, with types named as Polars names them.
pub fn message(error: &Error) -> String {
    let names = [
        (INT128, "Int128"),
        (UINT128, "UInt128"),
        (DataType::Utf8View, "String"),
        (DataType::BinaryView, "Binary"),
    ];
    let text = error
        .to_string()
        .replace("LargeList", "List")
        .replace("FixedSizeList", "Array");
    names.iter().fold(text, |text, (data_type, name)| {
        text.replace(&data_type.to_string(), name)
    })
}

pub(crate) fn plain(data_type: DataType) -> Field {
    Field::new("", data_type, true)
}

pub(crate) fn children(data_type: &DataType) -> &[FieldRef] {
    match data_type {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            std::slice::from_ref(item)
        }
        DataType::Struct(fields) => fields,
        _ => &[],
    }
}

/// The same type around other children.
pub(crate) fn with_children(
    data_type: &DataType,
    children: impl IntoIterator<Item = Field>,
) -> DataType {
    let children: Vec<FieldRef> = children.into_iter().map(Arc::new).collect();
    let item = || Arc::new(children[0].as_ref().clone().with_name("item"));
    match data_type {
        DataType::List(_) => DataType::List(item()),
        DataType::LargeList(_) => DataType::LargeList(item()),
        DataType::LargeListView(_) => DataType::LargeListView(item()),
        DataType::FixedSizeList(_, size) => DataType::FixedSizeList(item(), *size),
        DataType::Struct(_) => DataType::Struct(children.into()),
        other => other.clone(),
    }
}

/// The type in which programs see values of a Polars type.
pub(crate) fn program_type(field: &Field) -> DataType {
    match field.data_type() {
        DataType::Dictionary(codes, _) if is_enum(field) => codes.as_ref().clone(),
        other => {
            let child = |child: &FieldRef| Field::new(child.name(), program_type(child), true);
            with_children(other, children(other).iter().map(child))
        }
    }
}

/// The field of a list's items, under all its levels or only `depth` of them.
pub(crate) fn items(mut field: &Field, depth: usize) -> &Field {
    for _ in 0..depth {
        match (field.data_type(), children(field.data_type())) {
            (DataType::Struct(_), _) | (_, []) => break,
            (_, [item, ..]) => field = item,
        }
    }
    field
}

/// `leaf` within the list levels of `shape`.
pub(crate) fn in_shape_of(shape: &Field, leaf: Field) -> Field {
    match binfuse::types::element(shape.data_type()) {
        Some(_) => plain(with_children(
            shape.data_type(),
            [in_shape_of(items(shape, 1), leaf)],
        )),
        None => leaf,
    }
}

pub(crate) fn is_enum(field: &Field) -> bool {
    field.metadata().contains_key(ENUM_KEY)
}

/// An Enum's categories. Each is written as its length in bytes, a semicolon and itself.
pub(crate) fn categories(field: &Field) -> Option<Vec<&str>> {
    let (mut rest, mut all) = (field.metadata().get(ENUM_KEY)?.as_str(), Vec::new());
    while let Some((len, after)) = rest.split_once(';') {
        let category;
        (category, rest) = after.split_at_checked(len.parse().ok()?)?;
        all.push(category);
    }
    Some(all)
}

/// An error about edges of an Enum, with the codes that it quotes replaced by their categories.
/// Any other error, or type, stays as it is.
pub fn with_names(error: Error, edges: &Field) -> Error {
    let (Error::Invalid(text), Some(categories)) = (&error, categories(edges)) else {
        return error;
    };
    let mut named = String::new();
    for word in text.split_inclusive([' ', ';']) {
        let is_edge = ["order, but ", "follows ", "starts at ", "ends at "]
            .iter()
            .any(|lead| named.ends_with(lead));
        let code = word.trim_end_matches([' ', ';']);
        match code
            .parse()
            .ok()
            .and_then(|code: usize| categories.get(code))
        {
            Some(name) if is_edge => named += &format!("'{name}'{}", &word[code.len()..]),
            _ => named += word,
        }
    }
    Error::Invalid(named)
}

/// The Enum of some text, with its categories in first-seen order.
pub(crate) fn enum_of(text: &StringViewArray) -> Field {
    let mut seen = std::collections::HashSet::new();
    let distinct = text.iter().flatten().filter(|label| seen.insert(*label));
    let written: String = distinct
        .map(|label| format!("{};{label}", label.len()))
        .collect();
    let codes = match seen.len() {
        ..=0xff => DataType::UInt8,
        0x100..=0xffff => DataType::UInt16,
        _ => DataType::UInt32,
    };
    plain(DataType::Dictionary(
        Box::new(codes),
        Box::new(DataType::Utf8View),
    ))
    .with_metadata(HashMap::from([(ENUM_KEY.to_owned(), written)]))
}

/// Replaces text, within any levels of lists, with its codes in an Enum.
pub(crate) fn encode(text: &ArrayRef, enumeration: &Field) -> Result<ArrayRef> {
    if binfuse::types::element(text.data_type()).is_some() {
        // A slice of a list still holds the items of the other rows.
        let text = arrow::compute::concat(&[text, &text.slice(0, 0)])?;
        let items = encode(
            &make_array(text.to_data().child_data()[0].clone()),
            enumeration,
        )?;
        let data_type = with_children(text.data_type(), [plain(items.data_type().clone())]);
        return rebuilt(text.to_data(), data_type, vec![items.to_data()]).map(make_array);
    }
    let codes: HashMap<&str, u32> = categories(enumeration)
        .unwrap_or_default()
        .into_iter()
        .zip(0..)
        .collect();
    let code = |word: &str| {
        codes
            .get(word)
            .copied()
            .ok_or_else(|| Error::Invalid(format!("'{word}' is no member of the Enum")))
    };
    let text = cast(text, &DataType::Utf8View)?;
    let codes: UInt32Array = text
        .as_string_view()
        .iter()
        .map(|word| word.map(code).transpose())
        .collect::<Result<_>>()?;
    Ok(cast(&codes, &program_type(enumeration))?)
}

pub(crate) fn rebuilt(
    data: ArrayData,
    data_type: DataType,
    children: Vec<ArrayData>,
) -> Result<ArrayData> {
    Ok(data
        .into_builder()
        .data_type(data_type)
        .child_data(children)
        .build()?)
}
