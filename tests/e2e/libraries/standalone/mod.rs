//! A C library's heap, stack and code, against those of a stand-alone program of it.

use super::at_hand::{self, Library};
use super::mbedtls::copy_of_system;
use crate::peers::process::{build, finish, program};
use crate::support::{Folder, Serve, cases, measure, median, words};

const SOURCES: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/e2e/libraries/standalone"
);

const MBEDTLS: &str = "-lmbedtls -lmbedx509 -lmbedcrypto";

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

    /// Its code, constants and variables' first values, as binutils' `size` gives them.
    fn code_bytes(&self) -> f64 {
        let mut size = program("size");
        let text = finish(size.args(["-A", &self.0.path("client")]), "").expect_success();
        let bytes = |line| match words(line)[..] {
            [".text" | ".rodata" | ".data" | ".data.rel.ro", bytes, _] => bytes.parse::<f64>().ok(),
            _ => None,
        };
        text.lines().filter_map(bytes).sum()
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
    for library in at_hand::in_c().iter().filter(|it| it.name == "mbedtls") {
        compare(library, MBEDTLS);
    }
}

#[test]
#[ignore = "needs Mbed TLS, a C compiler and valgrind"]
fn a_static_library_adds_as_much_code_to_a_program_as_is_reported() {
    let folder = Folder::new();
    let prefix = copy_of_system(&folder, "static", "a");
    let flags = format!("--tls 1.2 -n 1 --library mbedtls={}", prefix.display());
    let ours = median(&cases(&measure(&words(&flags)))[1], "code_bytes");
    let [with, without] = ["-Bstatic", "-Bdynamic"].map(|kind| {
        let linked = format!("-Wl,--gc-sections -Wl,{kind} {MBEDTLS} -Wl,-Bdynamic");
        Standalone::build(&at_hand::MBEDTLS, &linked).code_bytes()
    });
    let finding = format!("code_bytes is {ours}, and {} alone", with - without);
    println!("{finding}");
    assert!((ours / (with - without) - 1.0).abs() <= 0.05, "{finding}");
}

#[test]
#[ignore = "needs wolfSSL, a C compiler and valgrind"]
fn wolfssl_takes_the_heap_and_stack_that_massif_sees() {
    compare(&at_hand::WOLFSSL, "-lwolfssl");
}
