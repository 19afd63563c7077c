//! A scan's outputs, and what a certificate can do to them.

use std::fs;

use serde_json::json;

use super::scan;
use super::servers::Https;
use crate::peers::site::Claims;
use crate::support::{Schema, free_port, run_line};

pub const HOSTILE: &str = "=1|x\n\x1b[2J<script>\"\\";

#[test]
fn real_summaries_fit_the_published_schema() {
    let schema = Schema::published("scan");
    let (server, dead) = (Https::with(|_, _| {}), free_port());
    let several = run_line(&format!(
        "scan 127.0.0.1:{} 127.0.0.1:{dead} --json",
        server.port
    ));
    assert_eq!(several.status, 1);
    assert_eq!(several.json()["hosts"][0]["resumption"]["supported"], true);
    assert!(several.json()["hosts"][1]["error"].is_string());
    let mut one = scan(server.port, "-k");
    for summary in [&one, &several.json()] {
        schema.assert_fits(summary);
    }
    one["versions"]["1.3"]["status"] = json!("maybe");
    assert!(schema.rejects(&one));
}

#[test]
fn certificate_fields_stay_text() {
    let server = Https::claiming(Claims {
        common_name: HOSTILE,
        ..Claims::default()
    });
    let (page, port) = (server.site.path("page.html"), server.port);
    for hosts in [1, 4].map(|count| format!("127.0.0.1:{port} ").repeat(count)) {
        let shown = run_line(&format!("scan {hosts} -k -v --html {page}")).stdout;
        assert!(
            shown.contains(r"CN==1|x\n\u{1b}[2J") && !shown.contains('\x1b'),
            "{shown}"
        );
        assert!(
            shown.lines().all(|line| line.chars().count() <= 100),
            "{shown}"
        );
    }
    let page = fs::read_to_string(page).unwrap();
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script>"));
    let subject = &scan(port, "-k")["certificate"]["chain"][0]["subject"];
    assert_eq!(*subject, format!("CN={HOSTILE}"));
}

#[test]
fn a_saved_scan_gives_every_output_again() {
    let server = Https::with(|_, _| {});
    let [saved, first, again] = ["saved", "first", "again"].map(|name| server.site.path(name));
    let files = |name: &str| format!("--csv {name}.csv --html {name}.html");
    let live = scan(server.port, &format!("-k -o {saved} {}", files(&first)));
    assert_eq!(
        run_line(&format!("report {saved} --json {}", files(&again))).json(),
        live
    );
    let read = |name: &str, kind| fs::read_to_string(format!("{name}.{kind}")).unwrap();
    for kind in ["csv", "html"] {
        assert_eq!(read(&first, kind), read(&again, kind));
    }
    assert!(read(&first, "csv").contains(",1.3,accepted,TLS_AES_128_GCM_SHA256,0x1301,"));
}
