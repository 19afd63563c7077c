//! Commands as browsers and people write them for curl.

use super::peer::{HELLO, Peer};
use super::summary::{assert_mentions, run};
use crate::peers::process::{finish, program};
use crate::support::{self, Folder};

/// In the forms of each browser's "Copy as cURL", for bash. Every secret holds `S3CRET`.
const PASTED: [&str; 3] = [
    r#"curl 'URL/api/items?filter\[0\]=S3CRET&q=\{a\}' \
  -H 'accept: application/json, text/plain, */*' \
  -H 'accept-language: en-US,en;q=0.9' \
  -H 'authorization: Bearer S3CRET' \
  -H 'content-type: application/json' \
  -b '_ga=GA1.1.2; session=S3CRET' \
  -H 'origin: https://app.test' \
  -H 'priority: u=1, i' \
  -H 'referer: https://app.test/cart?key=S3CRET' \
  -H 'sec-ch-ua: "Chromium";v="140", "Not=A?Brand";v="24"' \
  -H 'sec-ch-ua-mobile: ?0' \
  -H 'sec-fetch-mode: cors' \
  -H 'user-agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko)' \
  -H 'x-empty;' \
  --data-raw $'{"note":"it\'s\u0021\n","password":"S3CRET"}' \
  --insecure"#,
    r#"curl 'URL/login?a[]=1' \
  --globoff \
  --compressed \
  -X POST \
  -H 'User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0' \
  -H 'Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8' \
  -H 'Accept-Encoding: gzip, deflate, br, zstd' \
  -H 'Connection: keep-alive' \
  -H 'Cookie: session=S3CRET' \
  -H 'Upgrade-Insecure-Requests: 1' \
  -H 'Content-Length: 0' \
  -H 'TE: trailers'"#,
    r#"curl 'URL/form' \
-X 'PUT' \
-H 'Content-Type: application/x-www-form-urlencoded' \
-H 'Accept: */*' \
-H 'Host: app.test' \
-H 'Content-Length: 12' \
-H 'User-Agent: Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) Version/18.0 Safari/605.1.15' \
-H 'Connection: keep-alive' \
-H 'Cookie: session=S3CRET' \
--data 'a=1&b=S3CRET'"#,
];

const COOKIES: &str = "# Netscape HTTP Cookie File\n\n\
    127.0.0.1\tFALSE\t/\tFALSE\t0\ta\tS3CRET\n\
    #HttpOnly_127.0.0.1\tFALSE\t/shop\tTRUE\t99999999999\tsession\t2\r\n\
    127.0.0.1\tFALSE\t/\tFALSE\t0\tempty\t\n\
    127.0.0.1\tFALSE\t/sho\tFALSE\t0\tother_path\t3\n\
    127.0.0.1\tFALSE\t/\tFALSE\t1\texpired\t4\n\
    .0.0.1\tTRUE\t/\tFALSE\t0\tno_subdomain\t5\n\
    .app.test\tTRUE\t/\tFALSE\t0\twide\t6\n\
    app.test\tFALSE\t/\tFALSE\t0\tnarrow\t7\n\
    .app.test\tTRUE\t/\tTRUE\t0\tsecure\t8\n";

/// `FILE` holds two lines, `jar` holds [`COOKIES`], and `headers` holds two.
const TYPED: [&str; 12] = [
    "curl -sSfL --url URL/a -u me:S3CRET -e https://a.test/S3CRET -b a=S3CRET",
    "curl -si URL -d a=1 --data-urlencode 'b=x y&~*é' --data-raw @c --data-binary @FILE -d @FILE",
    "curl URL --data-urlencode =a=b --data-urlencode n@FILE --data-urlencode plain -XPATCH",
    "curl URL -d '' -H 'Content-Type:' -H 'Accept:'",
    "curl URL --data-binary @- < FILE",
    "curl URL -d @- < FILE",
    "curl URL -I --user a:S3CRET -H 'Authorization: Other' --cookie a=b -H 'Cookie: c=d'",
    r"curl URL -N -w '%{http_code}' -o /dev/null -A '' -H 'X-A: 1' -H 'X-A: 2' --path-as-is",
    "curl URL/shop/cart -b jar -b z=9",
    "curl http://www.app.test:PORT/ --resolve www.app.test:PORT:127.0.0.1 -b jar",
    "curl URL -H 'X-First: 1' -H @headers",
    "curl URL -k -k -L -L --compressed --compressed -X GET -X DELETE -A a -A b",
];

/// Runs `line` in bash with `start` in the place of `curl`, and gives all that it printed.
#[track_caller]
fn paste(line: &str, start: &str, peer: &Peer, folder: &Folder) -> String {
    folder.write("jar", COOKIES);
    folder.write("headers", "X-Key: S3CRET\r\n\r\nAccept: text/plain\n");
    let line = (line.replacen("curl", start, 1).replace("URL", &peer.url))
        .replace("PORT", &peer.port.to_string())
        .replace("FILE", &folder.write("lines", "one & two\r\nthree\n"));
    let mut bash = program("bash");
    bash.env("TLSCOST", env!("CARGO_BIN_EXE_tlscost"))
        .current_dir(folder.root());
    finish(bash.args(["-c", &line]), "").expect_success()
}

#[test]
#[ignore = "needs curl"]
fn the_request_is_curls_to_the_byte() {
    let folder = Folder::new();
    for line in PASTED.into_iter().chain(TYPED) {
        let peer = Peer::replying(HELLO);
        paste(line, "curl -q -A tlscost", &peer, &folder);
        paste(line, "$TLSCOST run -n 1 --warmup 0", &peer, &folder);
        let requests = peer.requests();
        assert_eq!(requests[1..], requests[..1], "{line}");
    }
}

#[test]
#[ignore = "needs curl"]
fn so_is_the_connect_to_a_proxy() {
    let (proxy, folder) = (Peer::replying("HTTP/1.1 403 No\r\n\r\n"), Folder::new());
    let line = "curl https://app.test/ --compressed -x URL -U me:S3CRET || true";
    paste(line, "curl -q -A tlscost --noproxy ''", &proxy, &folder);
    paste(line, "$TLSCOST run -n 1 --warmup 0", &proxy, &folder);
    let requests = proxy.requests();
    assert_eq!(requests[1], requests[0]);
}

#[test]
fn a_paste_works_in_each_command_and_leaves_no_secret() {
    let (peer, folder) = (Peer::https(HELLO), Folder::new());
    let (files, saved) = (
        ["r.html", "r.md", "r.csv"],
        "--html r.html --markdown r.md --csv r.csv",
    );
    let of_run = format!("-v --force -o r.jsonl {saved} -n 1 --warmup 0");
    let commands = [
        format!("run {of_run}"),
        format!("run {of_run} --json"),
        format!("load {of_run} -c 1 --window 20ms"),
        format!("check -v --ping tcp --json {saved}"),
    ];
    for command in &commands {
        let typed = TYPED[..1].iter().filter(|_| command.starts_with("run"));
        for line in PASTED.iter().chain(typed) {
            let flag = if line.contains("--insecure") {
                ""
            } else {
                "-k"
            };
            let printed = paste(line, &format!("$TLSCOST {command} {flag}"), &peer, &folder);
            let all =
                printed + &files.map(|name| folder.read(name)).concat() + &folder.read("r.jsonl");
            // The second is the login in Base64.
            assert!(
                !all.contains("S3CRET") && !all.contains("bWU6UzNDUkVU"),
                "{command}: {all}"
            );
            assert_mentions(&peer.requests().pop().unwrap(), &["S3CRET"]);
        }
    }
}

#[test]
fn a_proxys_login_and_the_text_to_send_are_not_saved() {
    let folder = Folder::new();
    for secret in [
        "-x me:S3CRET@127.0.0.1:1",
        "-x 127.0.0.1:1 -U me:S3CRET",
        "--send S3CRET",
    ] {
        let files = format!(
            "--force -o {} --html {}",
            folder.path("r"),
            folder.path("h")
        );
        let outcome = run(format!("tcp://127.0.0.1:1 {secret} {files} --json")).outcome();
        let all = outcome.stdout + &outcome.stderr + &folder.read("r") + &folder.read("h");
        assert!(all.contains("***") && !all.contains("S3CRET"), "{all}");
    }
}

#[test]
fn a_flag_that_we_lack_is_named_with_a_way_out() {
    const URL: &str = "https://127.0.0.1:1/";
    let folder = Folder::new();
    let (jar, spaced) = (
        folder.write("jar", COOKIES),
        folder.write("spaced", COOKIES.replace('\t', " ")),
    );
    for (words, advice) in [
        (
            &["run", URL, "-sSF", "a=S3CRET"][..],
            "-F is a flag of curl's",
        ),
        (
            &["run", URL, "--oauth2-bearer=S3CRET"],
            "Authorization: Bearer",
        ),
        (&["load", URL, "-m", "5"], "--timeout"),
        (&["run", URL, "-c", "jar"], "-b sends cookies"),
        (&["load", URL, "-c", "jar.txt"], "--cookie-jar"),
        (&["run", "-n", "https://me:S3CRET@127.0.0.1:1/"], "--netrc"),
        (&["run", URL, "--json", r#"{"a":"S3CRET"}"#], "--data-raw"),
        (&["run", URL, "--key-type", "PEM"], "told from its content"),
        (&["run", URL, "-b", "S3CRET.txt"], "file of cookies"),
        (&["run", URL, "-b", &spaced], "line 3 is no cookie"),
        (&["run", "https://[::1]:1/", "-b", &jar], "has no cookie"),
        (
            &[
                "run",
                "https://app.test/",
                "http://app.test/",
                "-b",
                &jar,
                "--dry-run",
            ],
            "different cookies",
        ),
        (&["run", URL, "--proxy-pass", "S3CRET"], "flag of curl's"),
        (&["run", URL, "-b", "a=1;", "b=S3CRET"], "in quotes"),
        (&["run", URL, "-H", "X-Key:", "S3CRET"], "in quotes"),
        (&["run", "https://me:S3CRET/x@127.0.0.1:1/"], "%2F"),
        (&["run", "curl", URL], "leave out the word curl"),
        (&["run", "^\"https://127.0.0.1:1/^\""], "(bash)"),
        (&["run", URL, "-u", "S3CRET"], "USER:PASSWORD"),
        (&["run", URL, "-A", "a\r\nS3CRET: b"], "line break"),
        (
            &["run", URL, "-H", "Content-Length: 3", "-d", "S3CRET"],
            "follows from the body",
        ),
        (
            &["check", URL, "--form", "a=S3CRET"],
            "--form is a flag of curl's",
        ),
        (&["check", URL, "-e", "https://a.test/S3CRET"], "--referer"),
    ] {
        let outcome = support::run(words);
        assert_eq!(
            outcome.status,
            if words[0] == "check" { 3 } else { 2 },
            "{outcome:?}"
        );
        let all = outcome.stdout + &outcome.stderr;
        assert!(
            all.contains(advice) && !all.contains("S3CRET"),
            "{words:?}: {all}"
        );
    }
}
