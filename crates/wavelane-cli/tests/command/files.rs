//! What happens to files and pipes, whatever they hold.

use std::io::Write;
use std::process::Stdio;

use crate::support::*;

#[test]
fn an_existing_output_needs_force_and_survives_a_failure() {
    let folder = Folder::with(SAMPLE);
    folder.write("cut", &SAMPLE[..50_000]);
    folder.write("a.png", b"old");
    folder.write("a_2.pgx", b"old");
    folder.refuses("decode in -o a.png", 1, &["a.png", "--force"]);
    folder.refuses("decode in -o a.pgx", 1, &["a_2.pgx", "--force"]);
    folder.refuses("decode cut -o a.png --force", 1, &["truncated"]);
    folder.refuses("decode cut -o a.pgx --force", 1, &["truncated"]);
    assert_eq!([folder.read("a.png"), folder.read("a_2.pgx")], [b"old"; 2]);
    assert_eq!(read_png(&folder.decode("a.png", "")).0.width, 512);
}

#[test]
fn standard_input_goes_to_standard_output() {
    let folder = Folder::with(SAMPLE);
    let mut child = folder
        .command("decode - -o -")
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(SAMPLE).unwrap();
    let done = Done::from(child.wait_with_output().unwrap()).succeeds_silently();
    assert!(done.stdout == folder.decode("a.ppm", ""));
}

#[cfg(unix)]
mod unix {
    use std::{
        fs::{self, Permissions},
        os::unix::fs::{PermissionsExt, symlink},
    };

    use crate::support::*;

    #[test]
    fn a_new_file_follows_the_umask_and_a_replaced_one_keeps_its_mode_and_links() {
        let folder = Folder::with(SAMPLE);
        let mode = || {
            fs::metadata(folder.path("a.raw"))
                .unwrap()
                .permissions()
                .mode()
                & 0o777
        };
        shell(&folder, r#"umask 027; "$0" decode in -o a.raw --reduce 5"#).succeeds_silently();
        assert_eq!(mode(), 0o640);

        fs::set_permissions(folder.path("a.raw"), Permissions::from_mode(0o606)).unwrap();
        symlink("a.raw", folder.path("link.raw")).unwrap();
        folder.decode("link.raw", "");
        assert_eq!((mode(), folder.read("a.raw").len()), (0o606, 512 * 512 * 3));
    }

    #[test]
    fn a_named_pipe_is_written_directly() {
        let folder = Folder::with(SAMPLE);
        for (extension, options) in [("png", ""), ("tif", ""), ("raw", "--components-as-coded")] {
            let pipe = format!("pipe.{extension}");
            shell(&folder, &format!("mkfifo {pipe}")).succeeds_silently();
            let child = folder
                .command(&format!("decode in -o {pipe} {options}"))
                .spawn()
                .unwrap();
            let piped = folder.read(&pipe);
            Done::from(child.wait_with_output().unwrap()).succeeds_silently();
            assert!(piped == folder.decode(&format!("file.{extension}"), options));
        }
    }

    #[test]
    fn many_components_need_few_descriptors() {
        let folder = Folder::with(&Source::new(3, 2, 100, 8).codestream());
        shell(&folder, r#"ulimit -n 20; "$0" decode in -o a.pgx"#).succeeds_silently();
        assert_eq!(folder.list(".").len(), 101);
    }
}
