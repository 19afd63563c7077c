//! A C library's heap and stack, against a stand-alone program of it under valgrind's massif.

use super::at_hand::{self, Library};
use crate::peers::process::{build, finish, program};
use crate::support::{Folder, Serve, cases, measure, median, words};

const SOURCES: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/e2e/libraries/standalone"
);

struct Standalone(Folder);

impl Standalone {
    fn build(library: &Library, linked: &str) -> Self {
        let folder = Folder::new();
        let mut compiler = program("cc");
        compiler
            .args(words("-O2 -Wall -Wextra -Werror -Wno-unused-function -o"))
            .args([&folder.path("client"), "main.c"])
            .arg(format!("{}.c", library.name))
            .args(words(linked));
        if let Some(prefix) = &library.prefix {
            compiler.args([
                format!("-I{prefix}/include"),
                format!("-L{prefix}/lib"),
                format!("-Wl,-rpath,{prefix}/lib"),
            ]);
        }
        build(compiler.current_dir(SOURCES));
        Self(folder)
    }

    /// How far one handshake raises this field of massif's snapshots.
    fn rise(&self, server: &Serve, version: &str, options: &str, field: &str) -> f64 {
        let mut valgrind = program("valgrind");
        valgrind
            .args(words("--tool=massif --peak-inaccuracy=0 --depth=1"))
            .args(words(options))
            .args(["--massif-out-file=whole", "./client"])
            .arg(server.https_port.to_string())
            .arg(&server.ca)
            .args([version, "massif", "before"])
            // Binding a symbol on its first call takes kilobytes of stack.
            .env("LD_BIND_NOW", "1");
        finish(valgrind.current_dir(self.0.root()), "").expect_success();
        let most = |file| {
            let text = self.0.read(file);
            let values = text.lines().filter_map(|line| line.strip_prefix(field));
            values.map(|value| value.parse::<u64>().unwrap()).max()
        };
        (most("whole").unwrap() - most("before").unwrap()) as f64
    }
}

fn compare(library: &Library, linked: &str) {
    let standalone = Standalone::build(library, linked);
    let version = library.versions.last().unwrap();
    let server = Serve::start(&["--tickets", "0"]);
    let port = server.https_port;
    let summary = measure(&words(&format!(
        "https://localhost:{port}/ --resolve localhost:{port}:127.0.0.1 --cacert {} -n 3 \
         --library {} --tls {version} --group X25519:P-256 --cipher {}",
        server.ca.display(),
        library.flag(),
        at_hand::suite(version).0,
    )));
    for (metric, options, field, tolerance) in [
        ("heap_peak_bytes", "--heap-admin=0", "mem_heap_B=", 0.05),
        // The frames above the library's are the program's own on each side.
        (
            "stack_peak_bytes",
            "--heap=no --stacks=yes",
            "mem_stacks_B=",
            0.10,
        ),
    ] {
        let ours = median(&cases(&summary)[0], metric);
        let theirs = standalone.rise(&server, version, options, field);
        let finding = format!("{}: {metric} is {ours}, and {theirs} alone", library.flag());
        println!("{finding}");
        assert!((ours / theirs - 1.0).abs() <= tolerance, "{finding}");
    }
}

#[test]
#[ignore = "needs Mbed TLS, a C compiler and valgrind"]
fn mbedtls_takes_the_heap_and_stack_that_massif_sees() {
    for library in [Some(at_hand::MBEDTLS), at_hand::mbedtls_3()]
        .iter()
        .flatten()
    {
        compare(library, "-lmbedtls -lmbedx509 -lmbedcrypto");
    }
}

#[test]
#[ignore = "needs wolfSSL, a C compiler and valgrind"]
fn wolfssl_takes_the_heap_and_stack_that_massif_sees() {
    compare(&at_hand::WOLFSSL, "-lwolfssl");
}
