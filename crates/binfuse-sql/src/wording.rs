//! Rewords the parts of DataFusion's messages that are meant for its developers.

/// The message without claims of a bug, and without the insides of syntax trees.
pub(crate) fn for_users(message: &str) -> String {
    let message = without_signature_attempts(message);
    let message = message
        .split("\nThis issue was likely caused by a bug")
        .next()
        .unwrap_or_default();
    let message = message
        .replace("Internal error: ", "")
        .replace("Unsupported ast node in sqltorel: ", "the expression ")
        .replace("Unsupported ast node ", "the clause ")
        .replace(
            "Physical plan does not support logical expression ",
            "in this place, ",
        )
        .replace("'datafusion.public.", "'");
    without_tree(&message)
        .replace(
            "in this place, WindowFunction",
            "a window function in this place; to filter on one, use QUALIFY",
        )
        .replace(
            "in this place, OuterReferenceColumn",
            "a correlated subquery in this place; put it in the select list",
        )
}

/// A call with the wrong types lists how each signature failed, before it says what is wrong.
fn without_signature_attempts(message: &str) -> String {
    let Some(cause) = message.find("No function matches the given name") else {
        return message.to_owned();
    };
    match message[..cause].find("Internal error: ") {
        Some(attempts) => format!("{}{}", &message[..attempts], &message[cause..]),
        None => message.to_owned(),
    }
}

/// Cuts a message after the name of the first value that Rust printed with its fields, as in
/// `Collate { expr: ...` or `Exists(Exists { subquery: ...`.
fn without_tree(message: &str) -> &str {
    let is_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let opens_fields = |&(at, _): &(usize, &str)| {
        let field = message[at + 3..].trim_start_matches(is_name);
        message[..at].ends_with(is_name) && field.starts_with(": ")
    };
    let fields = message
        .match_indices(" { ")
        .find(opens_fields)
        .map(|(at, _)| at);
    let Some(fields) = fields.or_else(|| message.find("(<subquery>)")) else {
        return message;
    };
    let start = message[..fields]
        .trim_end_matches(|letter| is_name(letter) || "([".contains(letter))
        .len();
    let name = message[start..fields].trim_start_matches(['(', '[']);
    &message[..fields - name.trim_start_matches(is_name).len()]
}

/// The line of a script that a syntax error names, with a caret under the place.
pub(crate) fn place(message: &str, script: &str) -> Option<String> {
    const AROUND: usize = 50;
    let (line, column) = message.rsplit_once("Line: ")?.1.split_once(", Column: ")?;
    let column = column
        .split(|letter: char| !letter.is_ascii_digit())
        .next()?;
    let (line, column) = (line.parse::<usize>().ok()?, column.parse::<usize>().ok()?);
    let text = script.lines().nth(line.checked_sub(1)?)?.replace('\t', " ");
    let skipped = column.saturating_sub(1 + AROUND);
    let shown: String = text.chars().skip(skipped).take(2 * AROUND).collect();
    Some(format!(
        "{shown}\n  {}^",
        " ".repeat(column.saturating_sub(1 + skipped))
    ))
}
