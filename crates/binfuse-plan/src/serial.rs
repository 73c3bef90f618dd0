//! Arrow's types for `#[serde(with = ...)]`, written in Arrow's own IPC format.
//!
//! The result is for another process of the same version of binfuse, not for storage.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_bytes::ByteBuf;

fn write<S: Serializer>(batch: &RecordBatch, serializer: S) -> Result<S::Ok, S::Error> {
    let bytes = StreamWriter::try_new(Vec::new(), batch.schema_ref()).and_then(|mut writer| {
        writer.write(batch)?;
        writer.into_inner()
    });
    serializer.serialize_bytes(&bytes.map_err(ser::Error::custom)?)
}

/// A batch of at least one column.
fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<RecordBatch, D::Error> {
    let bytes = ByteBuf::deserialize(deserializer)?;
    let batch = StreamReader::try_new(&bytes[..], None).and_then(|mut reader| {
        let batch = reader.next().transpose()?;
        (batch.filter(|batch| batch.num_columns() > 0))
            .ok_or_else(|| ArrowError::IpcError("expected a column".to_owned()))
    });
    batch.map_err(de::Error::custom)
}

/// An array.
#[allow(missing_docs)]
pub mod array {
    use super::*;

    pub fn serialize<S: Serializer>(array: &ArrayRef, serializer: S) -> Result<S::Ok, S::Error> {
        let batch = RecordBatch::try_from_iter([("", array.clone())]);
        write(&batch.map_err(ser::Error::custom)?, serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ArrayRef, D::Error> {
        Ok(read(deserializer)?.column(0).clone())
    }
}

/// A field.
#[allow(missing_docs)]
pub mod field {
    use super::*;

    pub fn serialize<S: Serializer>(field: &Field, serializer: S) -> Result<S::Ok, S::Error> {
        let schema = Schema::new(vec![field.clone()]);
        write(&RecordBatch::new_empty(schema.into()), serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<FieldRef, D::Error> {
        Ok(read(deserializer)?.schema_ref().fields()[0].clone())
    }
}

/// A type.
#[allow(missing_docs)]
pub mod data_type {
    use super::*;

    pub fn serialize<S: Serializer>(of: &DataType, serializer: S) -> Result<S::Ok, S::Error> {
        field::serialize(&Field::new("", of.clone(), true), serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<DataType, D::Error> {
        Ok(field::deserialize(deserializer)?.data_type().clone())
    }
}

/// Things that each have a type.
pub(crate) mod typed {
    use super::*;

    #[derive(Serialize, Deserialize)]
    struct Typed<T>(T, #[serde(with = "data_type")] DataType);

    pub fn serialize<T: Serialize, S: Serializer>(
        all: &[(T, DataType)],
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(all.iter().map(|(thing, of)| Typed(thing, of.clone())))
    }

    pub fn deserialize<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<(T, DataType)>, D::Error> {
        let all = Vec::<Typed<T>>::deserialize(deserializer)?.into_iter();
        Ok(all.map(|Typed(thing, of)| (thing, of)).collect())
    }
}
