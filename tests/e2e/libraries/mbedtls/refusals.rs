//! What a user is told when a library cannot be used.

use std::os::unix::fs::symlink;
use std::process::Command;

use super::{command, compiler_file, copy_of_system, finish, replace_in, tree};
use crate::support::Folder;

#[track_caller]
fn assert_refused(command: &mut Command, phrases: &[&str]) {
    let cache = Folder::new();
    let outcome = finish(command.env("XDG_CACHE_HOME", cache.root()));
    assert_eq!(outcome.status, 2, "{}", outcome.stderr);
    assert!(!outcome.stderr.contains('\x1b'));
    for phrase in phrases {
        assert!(outcome.stderr.contains(phrase), "{}", outcome.stderr);
    }
}

fn with_library(library: &str) -> Command {
    command(&format!("--tls 1.2 --library {library}"))
}

#[test]
#[cfg(target_os = "linux")]
fn without_a_compiler_its_package_is_named() {
    let mut run = with_library("mbedtls");
    assert_refused(
        run.env("CC", "no-such-cc"),
        &["no C compiler", "no-such-cc", "gcc"],
    );
    assert_refused(run.env("CC", "false"), &["does not work", "libc6-dev"]);
}

#[test]
#[ignore = "needs a C compiler"]
fn a_compiler_for_a_board_is_refused() {
    let mut run = with_library("mbedtls");
    assert_refused(run.env("CC", "cc -U__linux__"), &["for another machine"]);
}

#[test]
#[ignore = "needs a C compiler"]
fn without_headers_their_package_is_named() {
    let folder = Folder::new();
    for entry in std::fs::read_dir("/usr/include").unwrap().flatten() {
        if entry.file_name() != "mbedtls" {
            symlink(entry.path(), folder.root().join(entry.file_name())).unwrap();
        }
    }
    let (own, others) = (compiler_file("include"), folder.root().display());
    let flags = format!(
        "-nostdinc -isystem {} -isystem {others} -isystem {others}/{}-linux-gnu",
        own.display(),
        std::env::consts::ARCH
    );
    let phrases = [
        "not installed",
        "libmbedtls-dev",
        "mbedtls/ssl.h: No such file",
    ];
    assert_refused(with_library("mbedtls").env("CFLAGS", flags), &phrases);
}

#[test]
#[ignore = "needs a C compiler"]
fn a_folder_is_told_what_it_lacks() {
    let folder = Folder::new();
    let run = || with_library(&format!("mbedtls={}", folder.root().display()));
    assert_refused(
        &mut run(),
        &["neither an install prefix", "nor a source tree"],
    );
    folder.write("include/mbedtls/ssl.h", "");
    assert_refused(
        &mut run(),
        &["no libmbedtls.so or libmbedtls.a", "libmbedtls-dev"],
    );
    folder.write("library/ssl_tls.c", "");
    assert_refused(&mut run(), &["tf-psa-crypto is empty"]);
    folder.write("library/aes.c", "");
    assert_refused(&mut run(), &["lacks library/error.c", "generates"]);
}

#[test]
#[ignore = "needs a source tree of Mbed TLS and a C compiler"]
fn a_header_that_does_not_compile_shows_the_first_error_as_text() {
    let folder = Folder::new();
    let refused = |text: &str, phrases: &[&str]| {
        let header = folder.write("board.h", text);
        let library = format!("mbedtls={} --library-config {header}", tree());
        assert_refused(&mut with_library(&library), phrases);
    };
    refused(
        "\nint x = ;\n#error later\n",
        &["board.h does not compile", "board.h:2:"],
    );
    refused("#error \x1b[2J\n", &["board.h:1:"]);
    refused("#define MBEDTLS_AES_C\n", &["has no TLS"]);
    refused("#undef MBEDTLS_X509_USE_C\n", &["not all prerequisites"]);
    refused(
        "#undef MBEDTLS_AESNI_C\n#define MBEDTLS_AES_ALT\n",
        &["aes_alt.h", "board's own code"],
    );
}

#[test]
#[ignore = "needs Mbed TLS and a C compiler"]
fn headers_of_another_version_than_the_library_are_refused() {
    let folder = Folder::new();
    let prefix = copy_of_system(&folder, "mixed", "so");
    let run = || with_library(&format!("mbedtls={}", prefix.display()));
    let header = prefix.join("include/mbedtls/version.h");
    replace_in(&header, "VERSION_MINOR  28", "VERSION_MINOR  27");
    assert_refused(&mut run(), &["are of version 2.27.", "is of version 2.28."]);
    // These do not even link.
    std::fs::remove_dir_all(prefix.join("include")).unwrap();
    symlink(format!("{}/include", tree()), prefix.join("include")).unwrap();
    assert_refused(&mut run(), &["are of version 3.6.", "is of version 2.28."]);
}
