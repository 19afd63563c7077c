//! Tables for pandas and spreadsheets. Text stays text: no cell can become a formula.

use anyhow::Result;
use tlscost_model::text::printable;

/// A cell of text from a user or a peer. An apostrophe goes before whatever would start a formula.
pub fn text(value: &str) -> String {
    let mut cell = String::with_capacity(value.len());
    let mut may_start_cell = true;
    for c in printable(value).chars() {
        if may_start_cell && matches!(c, '=' | '+' | '-' | '@' | '＝' | '＋' | '－' | '＠') {
            cell.push('\'');
        }
        // In many locales a spreadsheet splits at semicolons instead of commas.
        may_start_cell = c == ';' || may_start_cell && (c.is_whitespace() || c == '"');
        cell.push(c);
    }
    cell
}

/// A cell with a number, to the last digit. It is empty where there is none.
pub fn number(value: impl Into<Option<f64>>) -> String {
    let value = value.into().filter(|value| value.is_finite());
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// A whole file, from cells that [`text`] and [`number`] made.
pub fn table(
    columns: impl IntoIterator<Item = impl AsRef<str>>,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(columns.into_iter().map(|name| text(name.as_ref())))?;
    for row in rows {
        writer.write_record(row)?;
    }
    Ok(writer.into_inner()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_become_text_and_numbers_stay_numbers() {
        let row = vec![
            text(" =1+1"),
            text("a;@b,-c"),
            text("\t=1"),
            number(-0.5),
            number(None),
        ];
        assert_eq!(
            String::from_utf8(table(["a", "b", "c", "d", "+e"], [row]).unwrap()).unwrap(),
            "a,b,c,d,'+e\n '=1+1,\"a;'@b,-c\",\\t=1,-0.5,\n"
        );
    }
}
