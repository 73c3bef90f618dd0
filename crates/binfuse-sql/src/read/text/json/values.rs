//! Takes one level of JSON apart, and leaves what is within as text.

use std::borrow::Cow;
use std::fmt;

use datafusion::common::{DataFusionError, Result};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::read::text::place::{Malformed, Text};

/// An object's keys, each with its value as it is written.
pub struct Members<'a>(pub Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Members<'a> {
    pub fn of(object: &'a str, text: &Text<'_>) -> Result<Self> {
        serde_json::from_str(object).map_err(|error| malformed(&error, object, text))
    }
}

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(MembersVisitor)
    }
}

#[derive(serde::Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

struct MembersVisitor;

impl<'a> Visitor<'a> for MembersVisitor {
    type Value = Members<'a>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object for each row")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut object: M) -> Result<Self::Value, M::Error> {
        let mut members = Vec::with_capacity(16);
        while let Some((Key(key), value)) = object.next_entry::<_, &RawValue>()? {
            members.push((key, value.get()));
        }
        Ok(Members(members))
    }
}

/// The objects of a chunk, each with an empty part of the text at its end, which gives its place.
pub fn rows<'a>(text: &Text<'a>) -> impl Iterator<Item = Result<(&'a str, Members<'a>)>> {
    let mut objects = serde_json::Deserializer::from_str(text.text).into_iter();
    std::iter::from_fn(move || {
        let object = objects.next()?;
        let end = objects.byte_offset();
        Some(match object {
            Ok(members) => Ok((&text.text[end..end], members)),
            Err(error) => Err(malformed(&error, text.text, text)),
        })
    })
}

pub fn items<'a>(list: &'a str, text: &Text<'_>) -> Result<impl Iterator<Item = &'a str>> {
    let items: Vec<&RawValue> =
        serde_json::from_str(list).map_err(|error| malformed(&error, list, text))?;
    Ok(items.into_iter().map(RawValue::get))
}

/// What a string says. There is nothing if it escapes half of a character.
#[inline]
pub fn string(quoted: &str) -> Option<Cow<'_, str>> {
    let within = &quoted[1..quoted.len() - 1];
    match within.as_bytes().contains(&b'\\') {
        true => serde_json::from_str(quoted).ok().map(Cow::Owned),
        false => Some(Cow::Borrowed(within)),
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Or a key that is missing.
    Null,
    Boolean,
    Number,
    String,
    List,
    Object,
}

#[inline]
pub fn kind_of(value: &str) -> Kind {
    match value.as_bytes().first() {
        None | Some(b'n') => Kind::Null,
        Some(b't' | b'f') => Kind::Boolean,
        Some(b'"') => Kind::String,
        Some(b'[') => Kind::List,
        Some(b'{') => Kind::Object,
        Some(_) => Kind::Number,
    }
}

/// serde_json counts lines from the start of `parsed`, which is a part of the text.
fn malformed(error: &serde_json::Error, parsed: &str, text: &Text<'_>) -> DataFusionError {
    let lines = parsed.trim_end().split('\n').take(error.line().max(1));
    let line = lines.last().unwrap_or(parsed);
    let place = text.place(line);
    let position = format!(" at line {} column {}", error.line(), error.column());
    let why = error.to_string().replace(&position, "");
    let near = line.floor_char_boundary(error.column().saturating_sub(20));
    let near = text.place(line[near..].trim()).cell;
    Malformed(format!(
        "{place} is not JSON that can be read: {why}, near {near}"
    ))
    .into()
}
