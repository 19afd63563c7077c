use tlscost_model::trace::Side;

use super::*;
use crate::{Row, Table, blocks};

fn at(columns: usize, block: impl Into<Block>) -> String {
    let mut bytes = Vec::new();
    write(
        &mut Document::new("").section("", [block]),
        columns,
        false,
        &mut bytes,
    )
    .unwrap();
    String::from_utf8(bytes).unwrap()
}

fn figure(row: usize, column: usize) -> String {
    format!("{row}{},{column:03} ms", "7".repeat(column % 9))
}

#[test]
fn a_table_of_any_shape_fits_and_keeps_each_figure_on_its_row() {
    for (columns, count, name_length) in (80..=120).step_by(5).flat_map(|columns| {
        (1..20).flat_map(move |count| [1, 25, 60, 300].map(|length| (columns, count, length)))
    }) {
        let row = |row| {
            let name = format!("n{row} {}", "x".repeat(name_length));
            Row::new(name, (0..count).map(|column| figure(row, column)))
        };
        let text = at(
            columns,
            Table::headed(vec!["heading"; count + 1], (1..4).map(row)),
        );
        assert!(
            text.lines().all(|it| display_width(it) <= columns),
            "{text}"
        );
        for (row, column) in (1..4).flat_map(|row| (0..count).map(move |column| (row, column))) {
            let wanted = format!(" {}", figure(row, column));
            let lines = Vec::from_iter(text.lines().filter(|line| line.contains(&wanted)));
            assert!(
                matches!(lines[..], [line] if line.starts_with(&format!("n{row}"))),
                "{text}"
            );
        }
    }
}

#[test]
fn a_table_is_split_only_where_it_must_be() {
    let row = Row::new("case", vec!["1,234,567,890.5 ms"; 5]).note("a note".to_owned());
    let table = Table::new("|a|b|c|d|e", [row]);
    assert_eq!(at(104, table.clone()).matches("case").count(), 1);
    let split = at(103, table);
    assert_eq!(
        [
            split.matches("case").count(),
            split.matches("a note").count()
        ],
        [2, 1]
    );
}

#[test]
fn a_sentence_keeps_a_figure_with_its_unit() {
    for length in 60..80 {
        let text = at(
            80,
            Block::paragraph(format!("{} (67.4 ms) and more", "x".repeat(length))),
        );
        assert!(text.contains("(67.4 ms)"), "{text}");
    }
}

#[test]
fn what_is_empty_or_hidden_takes_its_title_and_its_note_along() {
    let empty = Table::new("a|b", Vec::<Row>::new());
    let text = at(
        80,
        Block::group(blocks![
            Block::titled("title", blocks![empty, Block::note("note")]),
            Block::paragraph("detail").detail(),
            Block::paragraph("page").only(Medium::Page),
            Block::paragraph("shown"),
            Block::note("below"),
        ]),
    );
    assert_eq!(text, "shown\nbelow\n");
}

#[test]
fn a_pause_is_put_on_the_message_that_ends_it() {
    let message = |name: &'static str, from, at_s| Message {
        name: name.into(),
        from,
        bytes: 1200,
        at_s,
        extensions: Vec::new(),
    };
    let messages = [
        message("ClientHello", Side::Client, 0.0),
        message("ServerHello", Side::Server, 0.1),
        message("Finished", Side::Client, 8.1),
    ];
    let ladder = ladder(&messages);
    let lines: Vec<&str> = ladder.lines().collect();
    assert!(
        lines[2].starts_with("  <---") && lines[2].ends_with("100 ms"),
        "{ladder}"
    );
    assert!(
        lines[3].contains("->  1,200 B") && lines[3].ends_with("+8,000 ms"),
        "{ladder}"
    );
}

#[test]
fn two_hosts_with_long_suites_stand_side_by_side() {
    let suites = [
        "TLS 1.3, TLS_AES_128_GCM_SHA256, X25519",
        "TLS 1.2, TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, X25519",
    ];
    let row = Row::new("Mozilla 6.0 intermediate", suites);
    let expected = "                          a                           b
Mozilla 6.0 intermediate  TLS 1.3,                    TLS 1.2,
                          TLS_AES_128_GCM_SHA256,     TLS_ECDHE_RSA_WITH_AES_
                          X25519                      128_GCM_SHA256, X25519
";
    assert_eq!(at(80, Table::new("|a|b", [row]).text_from(1)), expected);
}

#[test]
fn lines_to_copy_are_never_broken() {
    let lines = ["# word".repeat(20), "ssl_ciphers A:B ".repeat(8) + ";"];
    assert_eq!(
        at(80, Block::code(lines.clone())),
        lines.join(
            "
"
        ) + "
"
    );
}
