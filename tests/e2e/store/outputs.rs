//! Every output, from a live run and from its file.

mod every_command;

use std::collections::HashMap;

use super::{Desk, SMALL_RUN};
use crate::support::has_warning;

fn rows(text: &str) -> Vec<HashMap<String, String>> {
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    reader.deserialize().map(Result::unwrap).collect()
}

/// `samples/format-1.jsonl` is never to change: users have files like it.
#[test]
fn format_1_opens_with_its_figures() {
    let desk = Desk::new();
    desk.write("r.jsonl", include_str!("samples/format-1.jsonl"));
    let summary = desk.expect(0, "report r.jsonl --json").json();
    let mut totals: Vec<f64> = (desk.lines("r.jsonl").iter())
        .filter(|line| line["sample"]["stage"] == "counted" && line["sample"]["case"] == 1)
        .map(|line| line["sample"]["metrics"]["total_s"].as_f64().unwrap())
        .collect();
    totals.sort_by(f64::total_cmp);
    let case = &summary["cases"][1];
    assert_eq!(case["metrics"]["total_s"]["median"], totals[7]);
    assert_eq!(case["cost"]["total_s"]["pairs"], 15);
    assert_eq!(case["negotiated"]["group"], "X25519");
    assert_eq!(
        (&summary["label"], &summary["complete"]),
        (&"sample".into(), &true.into())
    );
}

#[test]
fn the_columns_of_the_samples_keep_their_places() {
    let desk = Desk::new();
    desk.sample("r.jsonl", |_| {});
    desk.expect(0, "report r.jsonl --csv r.csv");
    let columns = "label,case,name,baseline,connection,protocol,size,direction,offer,tls,cipher,\
        group,resume_by,auth,key_type,block,started_unix_s,status,error,";
    let table = desk.read("r.csv");
    assert!(table.starts_with(columns), "{table}");
}

#[test]
fn report_gives_what_the_run_gave() {
    let desk = Desk::new();
    let files = |name| format!("--csv {name}.csv --html {name}.html --markdown {name}.md");
    let live = desk.expect(0, &format!("{SMALL_RUN} -n 7 -o r.jsonl {}", files("live")));
    let again = desk.expect(0, &format!("report r.jsonl {}", files("again")));
    assert_eq!((live.stdout, live.stderr), (again.stdout, again.stderr));
    for kind in ["csv", "html", "md"] {
        let text = desk.read(&format!("live.{kind}"));
        assert!(text.contains("TLS 1.3 X25519 full"), "{kind}");
        assert_eq!(text, desk.read(&format!("again.{kind}")));
    }
    let rows = rows(&desk.read("live.csv"));
    let lines = desk.lines("r.jsonl");
    let counted = lines
        .iter()
        .map(|line| &line["sample"])
        .filter(|it| it["stage"] == "counted");
    assert_eq!(rows.len(), 14);
    for (row, sample) in rows.iter().zip(counted) {
        assert_eq!(row["case"], sample["case"].to_string());
        for name in ["total_s", "handshake_s", "sent_bytes"] {
            assert_eq!(row[name].parse().ok(), sample["metrics"][name].as_f64());
        }
    }
}

#[test]
fn the_repeat_command_makes_the_same_plan_in_a_shell() {
    let desk = Desk::new();
    desk.write("it's a list", "AES128-GCM-SHA256");
    desk.expect_with(
        0,
        "run -n2 --size=1,2 -o a.jsonl --cipher-file",
        &["it's a list"],
    );
    let first = &desk.lines("a.jsonl")[0];
    let repeat = first["repeat"]
        .as_str()
        .unwrap()
        .replacen("tlscost", "\"$0\"", 1);
    let mut shell = std::process::Command::new("sh");
    shell.args([
        "-c",
        &format!("{repeat} -o b.jsonl"),
        env!("CARGO_BIN_EXE_tlscost"),
    ]);
    assert!(
        shell
            .current_dir(desk.path(""))
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(desk.lines("b.jsonl")[0]["plan"], first["plan"]);
}

#[test]
fn text_stays_text() {
    let desk = Desk::new();
    desk.sample("r.jsonl", |line| {
        if line.get("plan").is_some() {
            line["label"] = "=1+1".into();
            line["plan"]["cases"][1]["name"] = "@a|b\n<script>\u{1b}[2J".into();
        }
    });
    let outcome = desk.expect(
        0,
        "report r.jsonl --csv r.csv --markdown r.md --html r.html",
    );
    assert!(!outcome.stdout.contains('\u{1b}'));
    assert!(!desk.read("r.html").contains("n<script>"));
    assert!(desk.read("r.md").contains(r"a\|b\\n&lt;script&gt;"));
    let rows = rows(&desk.read("r.csv"));
    assert!(rows.iter().all(|row| row["label"] == "'=1+1"));
    assert!(rows.iter().any(|row| row["name"].starts_with("'@a|b")));
}

#[test]
fn a_file_that_is_not_whole_opens_or_says_why_not() {
    let desk = Desk::new();
    let whole = include_str!("samples/format-1.jsonl");
    desk.write("torn", &whole[..whole.len() / 2]);
    let summary = desk.expect(0, "report torn --json").json();
    assert!(has_warning(&summary, "torn_line") && summary["complete"] == false);
    desk.write(
        "windows",
        format!("\u{feff}{}", whole.replace('\n', "\r\n\r\n")),
    );
    assert_eq!(
        desk.expect(0, "report windows --json").json()["complete"],
        true
    );
    for (contents, reason) in [
        (
            "{\"format\":2,\"plan\":7}\n".to_owned(),
            "format 2, from a newer tlscost",
        ),
        (String::new(), "empty"),
        (format!("{summary:#}"), "--json summary"),
        (
            whole.replacen("{\"sample\"", "\"sample\"", 1),
            "line 2 is damaged",
        ),
        (
            whole.replacen("\"id\":1", "\"id\":9", 1),
            "plan are damaged",
        ),
        (
            whole.replacen("\"command\":\"run\"", "\"command\":\"fly\"", 1),
            "'fly'",
        ),
    ] {
        desk.write("bad", contents);
        desk.refuses(1, "report bad", reason);
    }
}

#[test]
fn outputs_are_checked_before_the_run() {
    let desk = Desk::new();
    let long = format!("{SMALL_RUN} -n 10000000 -o r.jsonl");
    desk.refuses(
        1,
        &format!("{long} --html missing/r.html"),
        "cannot write missing/r.html",
    );
    desk.refuses(2, &format!("{long} --csv ./r.jsonl"), "two outputs");
    desk.refuses(2, &format!("{long} --budget energy_j=1J"), "no meter");
    desk.refuses(
        2,
        &format!("{long} --budget handshak_s=1s"),
        "'handshake_s'",
    );
    assert!(!desk.has("r.jsonl"));
}

#[test]
fn a_budget_sets_the_exit_status() {
    let desk = Desk::new();
    let line = format!("{SMALL_RUN} -n 3 -q --json --budget");
    desk.expect(0, &format!("{line} handshake_s=1min"));
    let over = desk.expect(3, &format!("{line} handshake_s=1ns"));
    assert!(over.stderr.contains("handshake_s=1ns"), "{}", over.stderr);
    assert_eq!(over.json()["budgets"][0]["exceeded"], true);
    desk.expect(
        1,
        &format!("{line} handshake_s=1min --connection kept-alive"),
    );
}

#[test]
fn no_output_replaces_results_or_an_input() {
    let desk = Desk::new();
    desk.sample("r.jsonl", |_| {});
    desk.write("log.csv", "time_s,power_W\n0,1\n1,1\n");
    desk.write("a.toml", "tls = 1.3\nn = 1");
    desk.write("b.toml", "tls = 1.3\nn = 1\ncsv = 'b.toml'");
    std::os::unix::fs::symlink("log.csv", desk.path("link")).unwrap();
    let contents = || ["r.jsonl", "log.csv", "a.toml", "b.toml"].map(|name| desk.read(name));
    let before = contents();
    for (line, reason) in [
        ("run --rtt 1ms --pcap r.jsonl", "holds saved results"),
        ("serve --ca-out r.jsonl", "holds saved results"),
        ("run --rtt 1ms --pcap new -o ./new", "two outputs"),
        ("run a.toml --csv a.toml", "is an input"),
        ("run b.toml", "is an input"),
        ("energy log.csv --csv link", "is an input"),
        ("energy log.csv -o log.csv --force", "is an input"),
        (
            "report r.jsonl --power log.csv --csv log.csv",
            "is an input",
        ),
        (
            "run http://127.0.0.1:1/ --data-binary @a.toml --html a.toml",
            "is an input",
        ),
    ] {
        desk.refuses(2, line, reason);
    }
    desk.expect(3, "check http://127.0.0.1:1/ --prometheus r.jsonl");
    assert_eq!(contents(), before);
}

#[test]
fn a_message_fits_a_terminal_and_is_one_line_elsewhere() {
    use std::io::Read;
    use std::os::fd::FromRawFd;
    use std::ptr::{null, null_mut};

    let desk = Desk::new();
    let name = "no such file ".repeat(8) + "at all";
    let piped = desk.expect_with(1, "report", &[&name]).stderr;
    assert!(piped.lines().count() == 1 && piped.len() > 120, "{piped}");

    let size = libc::winsize {
        ws_row: 24,
        ws_col: 80,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    let (mut screen, mut terminal) = (0, 0);
    // SAFETY: the pointers are valid or may be null, and each new descriptor gets one owner.
    let [mut screen, terminal] = unsafe {
        assert_eq!(
            libc::openpty(&mut screen, &mut terminal, null_mut(), null(), &size),
            0
        );
        [screen, terminal].map(|descriptor| std::fs::File::from_raw_fd(descriptor))
    };
    let mut command = desk.command("report", &[&name]);
    let status = command.env_remove("COLUMNS").stderr(terminal).status();
    assert_eq!(status.unwrap().code(), Some(1));
    // Another test's child may hold the terminal open, so this reads up to the message's last word.
    let (mut shown, last) = (String::new(), piped.split_whitespace().last().unwrap());
    while !shown.trim_end().ends_with(last) {
        let mut bytes = [0; 1024];
        let count = screen.read(&mut bytes).unwrap();
        shown += &String::from_utf8_lossy(&bytes[..count]);
    }
    assert!(shown.lines().all(|line| line.len() <= 80), "{shown}");
    assert!(shown.split_whitespace().eq(piped.split_whitespace()));
}
