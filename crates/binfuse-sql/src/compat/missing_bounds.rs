//! A Parquet file's bounds are taken from the row groups that have any, though writers leave out
//! those of long strings. A filter then skips the whole file.

use datafusion::arrow::datatypes::Schema;
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};

/// Drops the bounds of each column that has values outside any row group's bounds.
pub fn forget(statistics: &mut Statistics, schema: &Schema, footer: &ParquetMetaData) {
    let chunks = footer.row_groups().iter().flat_map(|group| group.columns());
    for chunk in chunks.filter(|chunk| lacks_bounds(chunk)) {
        if let Some((index, _)) = schema.column_with_name(&chunk.column_path().parts()[0]) {
            let column = &mut statistics.column_statistics[index];
            (column.min_value, column.max_value) = (Precision::Absent, Precision::Absent);
        }
    }
}

fn lacks_bounds(chunk: &ColumnChunkMetaData) -> bool {
    chunk.statistics().is_none_or(|known| {
        let is_all_null = known.null_count_opt() == u64::try_from(chunk.num_values()).ok();
        !is_all_null && (known.min_bytes_opt().is_none() || known.max_bytes_opt().is_none())
    })
}
