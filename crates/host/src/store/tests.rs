use std::fs;

use tlscost_model::entry::{Entry, Header};
use tlscost_model::sample::Sample;
use tlscost_model::warning::Code;

use super::*;

fn sample(block: u32) -> Entry {
    let mut sample = Sample {
        block,
        ..Sample::default()
    };
    sample.metrics.set("total_s", 0.1 + f64::from(block));
    Entry::Sample(sample)
}

fn save(path: &Path, entries: &[Entry]) -> Vec<u8> {
    let mut writer = Writer::create(path, true, &Header::default()).unwrap();
    for entry in entries {
        writer.append(entry).unwrap();
    }
    fs::read(path).unwrap()
}

fn read(path: &Path) -> Result<Vec<Entry>, String> {
    Reader::open(path)
        .and_then(Iterator::collect)
        .map_err(|error| format!("{error:#}"))
}

#[test]
fn a_file_cut_at_any_byte_goes_on_from_its_last_whole_line() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (path, entries) = (file.path(), [sample(0), sample(1)]);
    let whole = save(path, &entries);
    let header_bytes = whole.iter().position(|byte| *byte == b'\n').unwrap();
    for length in 0..whole.len() {
        fs::write(path, &whole[..length]).unwrap();
        assert_eq!(is_unstarted(path), length < header_bytes, "{length}");
        let Ok(mut reader) = Reader::open(path) else {
            continue;
        };
        let kept = (reader.by_ref().map(Result::unwrap))
            .filter(|entry| matches!(entry, Entry::Sample(_)))
            .count();
        let mut writer = Writer::reopen(path).unwrap();
        writer.cut_to(reader.whole_bytes()).unwrap();
        for entry in &entries[kept..] {
            writer.append(entry).unwrap();
        }
        assert_eq!(fs::read(path).unwrap(), whole, "{length}");
    }
}

#[test]
fn damage_is_a_note_at_the_end_and_an_error_before_it() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let whole = save(file.path(), &[sample(0)]);
    for tail in [&b"{\"sample\":{\"ca"[..], &[0; 4096]] {
        fs::write(file.path(), [&whole, tail].concat()).unwrap();
        let entries = read(file.path()).unwrap();
        assert!(matches!(&entries[..], [_, Entry::Warning(note)] if note.code == Code::TornLine));
        fs::write(file.path(), [&whole, tail, b"\n{}\n"].concat()).unwrap();
        assert!(read(file.path()).unwrap_err().contains("line 3 is damaged"));
    }
}

#[test]
fn a_value_that_json_lacks_is_saved_as_absent() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut odd = Sample::default();
    odd.metrics.set("total_s", f64::NAN);
    save(file.path(), &[Entry::Sample(odd)]);
    assert_eq!(
        read(file.path()).unwrap(),
        [Entry::Sample(Sample::default())]
    );
}

#[test]
fn a_file_in_use_is_not_overwritten_even_by_force() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let _first = Writer::create(file.path(), true, &Header::default()).unwrap();
    let second = Writer::create(file.path(), true, &Header::default());
    assert!(second.is_err_and(|error| error.to_string().contains("another run")));
    assert!(is_result_file(file.path()));
}

#[test]
fn a_file_whose_lines_ran_together_is_not_taken_for_an_empty_one() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut whole = save(file.path(), &[sample(0)]);
    whole.retain(|byte| *byte != b'\n');
    fs::write(file.path(), whole).unwrap();
    assert!(!is_unstarted(file.path()));
}
