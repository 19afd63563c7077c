//! The cache of compiled drivers.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::process::Command;

use super::{command, finish, good_cases};
use crate::support::{Folder, Running};

/// A cache of its own, and a compiler that notes each driver it links.
struct Watched(Folder);

impl Watched {
    fn new() -> Self {
        let folder = Folder::new();
        let log = folder.path("links");
        let script = format!("case \"$*\" in *-shared*) echo >>{log};; esac\nexec cc \"$@\"\n");
        folder.write("cc.sh", script);
        folder.write("outer.h", "#include \"inner.h\"\n");
        folder.write("inner.h", "#define SETTING 1\n");
        Self(folder)
    }

    fn command(&self) -> Command {
        let mut command = command("--tls 1.2 --library mbedtls");
        command.env("XDG_CACHE_HOME", self.0.root());
        command.env("CC", format!("sh {}", self.0.path("cc.sh")));
        command.env("CFLAGS", format!("-O0 -include {}", self.0.path("outer.h")));
        command
    }

    fn links_after_a_run(&self) -> usize {
        good_cases(&mut self.command());
        self.0.read("links").len()
    }
}

#[test]
#[ignore = "needs Mbed TLS and a C compiler"]
fn a_driver_is_compiled_once_for_each_content() {
    let cache = Watched::new();
    for run in [(); 3].map(|()| Running::start(&mut cache.command())) {
        assert_eq!(run.finish().cases().len(), 2);
    }
    assert_eq!(cache.links_after_a_run(), 1);
    let drivers = cache.0.root().join("tlscost/drivers");
    assert_eq!(
        drivers.metadata().unwrap().permissions().mode() & 0o777,
        0o700
    );
    cache.0.write("inner.h", "#define SETTING 2\n");
    assert_eq!(cache.links_after_a_run(), 2);
    cache.0.write("inner.h", "#define SETTING 1\n");
    assert_eq!(cache.links_after_a_run(), 2);
    for entry in drivers.read_dir().unwrap().flatten() {
        if let Ok(driver) = fs::read(entry.path().join("driver.so")) {
            fs::write(entry.path().join("driver.so"), &driver[..5000]).unwrap();
        }
    }
    assert_eq!(
        cache.links_after_a_run(),
        3,
        "a damaged driver is made again"
    );
}

#[test]
#[ignore = "needs Mbed TLS and a C compiler"]
fn a_cache_that_another_user_could_change_is_refused() {
    let cache = Watched::new();
    let drivers = cache.0.root().join("tlscost/drivers");
    fs::create_dir_all(&drivers).unwrap();
    let assert_refused = |reason: &str| {
        let outcome = finish(&mut cache.command());
        assert_eq!(outcome.status, 2);
        assert!(outcome.stderr.contains(reason), "{}", outcome.stderr);
        assert_eq!(drivers.read_dir().unwrap().count(), 0);
    };
    let set_mode = |path, mode| fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    set_mode(drivers.parent().unwrap(), 0o700);
    for (folder, mode) in [(&*drivers, 0o770), (cache.0.root(), 0o777)] {
        set_mode(folder, mode);
        assert_refused("other users can write to");
        set_mode(folder, 0o700);
    }
    // Only the superuser can give a folder away.
    if chown(&drivers, Some(54_321), None).is_ok() {
        assert_refused("belongs to another user");
    }
}
