//! `SHOW FUNCTIONS` leaves out each function that works out its own types, as binfuse's do.

use datafusion::common::Result;
use datafusion::sql::parser::{DFParser, Statement};
use datafusion::sql::sqlparser::ast::{self, ShowStatementFilter, Value};

/// A row for each signature, and one for a function that lists none.
const ALL: &str = "
WITH signatures AS (
    SELECT specific_name,
           max(data_type) FILTER (WHERE parameter_mode = 'OUT') AS return_type,
           array_agg(parameter_name ORDER BY ordinal_position) FILTER (WHERE parameter_mode = 'IN') AS parameters,
           array_agg(data_type ORDER BY ordinal_position) FILTER (WHERE parameter_mode = 'IN') AS parameter_types
    FROM information_schema.parameters GROUP BY specific_name, rid)
SELECT DISTINCT routine_name AS function_name, coalesce(return_type, data_type) AS return_type, parameters,
       parameter_types, function_type, description, syntax_example
FROM information_schema.routines
LEFT JOIN signatures ON routine_name = signatures.specific_name AND function_type <> 'TABLE'
WHERE routine_name LIKE";

/// Puts a query that lists them all in its place.
pub fn list_all(statement: &mut Statement) -> Result<()> {
    let Statement::Statement(show) = statement else {
        return Ok(());
    };
    let pattern = match &**show {
        ast::Statement::ShowFunctions { filter: None } => "%",
        ast::Statement::ShowFunctions {
            filter: Some(ShowStatementFilter::Like(pattern)),
        } => pattern,
        _ => return Ok(()),
    };
    let pattern = Value::SingleQuotedString(pattern.replace('\'', "_"));
    if let Some(query) = DFParser::parse_sql(&format!("{ALL} {pattern} ORDER BY 1, 2"))?.pop_front()
    {
        *statement = query;
    }
    Ok(())
}
