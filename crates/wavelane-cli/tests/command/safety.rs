//! Whatever goes wrong, every command leaves the old file whole and no partial one.
#![cfg(unix)]

use std::{
    fs::File,
    io::Read,
    os::unix::{fs::symlink, process::ExitStatusExt},
    thread,
};

use wavelane_testkit::{Options, flat};

use crate::support::*;

/// Each command that writes files, with an input and its output's extension.
const COMMANDS: [(&str, &str, &str); 4] = [
    ("decode", "coded", "ppm"),
    ("transcode --to ht", "coded", "jph"),
    ("encode", "plain", "jp2"),
    ("convert --format srgb16", "plain", "ppm"),
];

/// Inputs whose every output is larger than a pipe holds.
fn inputs() -> Folder {
    let folder = Folder::with(SAMPLE);
    folder.write("plain", &folder.decode("plain.ppm", ""));
    folder.run("encode plain -o coded.j2k").succeeds_silently();
    folder.write("coded", &folder.read("coded.j2k"));
    folder
}

#[test]
fn a_full_disk_names_the_output_and_leaves_the_old_file() {
    let folder = inputs();
    for (command, input, extension) in COMMANDS {
        let output = format!("old.{extension}");
        folder.write(&output, b"old");
        let before = folder.list(".");
        let script = format!(r#"ulimit -f 100; "$0" {command} {input} -o {output} --force"#);
        shell(&folder, &script).says(1, &[&output]);
        assert_eq!(
            (folder.list("."), folder.read(&output)),
            (before, b"old".into())
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_standard_output_is_a_failure() {
    let folder = inputs();
    let writers = COMMANDS.map(|(command, input, _)| format!("{command} {input} -o -"));
    let printers = [
        "info in",
        "info in --json",
        "devices",
        "man",
        "completions bash",
    ];
    for arguments in writers.iter().map(String::as_str).chain(printers) {
        shell(&folder, &format!(r#""$0" {arguments} >/dev/full"#)).says(1, &["standard output"]);
    }
}

#[test]
fn a_closed_pipe_ends_the_command_without_a_message() {
    let folder = inputs();
    let writers = COMMANDS.map(|(command, input, _)| format!("{command} {input} -o -"));
    for arguments in writers
        .into_iter()
        .chain(["info".to_owned() + &" in".repeat(500)])
    {
        let mut child = folder.command(&arguments).spawn().unwrap();
        child
            .stdout
            .take()
            .unwrap()
            .read_exact(&mut [0; 2])
            .unwrap();
        assert_eq!(
            Done::from(child.wait_with_output().unwrap())
                .says(1, &[])
                .stderr,
            ""
        );
    }
}

/// SIGTERM takes the same path as Ctrl-C, which a test run in the background would ignore.
#[test]
fn a_signal_leaves_nothing_and_a_kill_only_a_hidden_file() {
    let mut options = Options::new(20_000, 200_000, 1, 8);
    options.tile_size = Some([20_000, 1000]);
    let folder = Folder::with(b"");
    folder.write("coded", &flat(&options));
    folder.write("plain", b"P5 20000 200000 255 ");
    let sparse = File::options().append(true).open(folder.path("plain"));
    sparse.unwrap().set_len(20 + 20_000 * 200_000).unwrap();
    for (command, input, extension) in COMMANDS {
        for (signal, left) in [(libc::SIGTERM, 0), (libc::SIGKILL, 1)] {
            let output = format!("old.{extension}");
            let arguments = format!("{command} {input} -o {output} --force");
            let interrupt = |_| {
                folder.write(&output, b"old");
                let before = folder.list(".").len();
                let mut child = folder.command(&arguments).spawn().unwrap();
                while folder.list(".").len() == before && child.try_wait().unwrap().is_none() {
                    thread::yield_now();
                }
                if child.try_wait().unwrap().is_none() {
                    shell(&folder, &format!("kill -{signal} {}", child.id()));
                }
                let end = (
                    child.wait().unwrap().signal(),
                    folder.list(".").len() - before,
                );
                // A flat picture may be transcoded before the signal comes. The file is then whole.
                if folder.read(&output) != b"old" {
                    folder
                        .run(&format!("decode {output} -o - --region 0,199999,1,1"))
                        .says(0, &[]);
                    return None;
                }
                Some(end)
            };
            assert_eq!(
                (0..100).find_map(interrupt),
                Some((Some(signal), left)),
                "{command}"
            );
        }
    }
}

#[test]
fn an_existing_file_needs_force_and_an_input_is_never_replaced() {
    let folder = inputs();
    for (command, input, extension) in COMMANDS {
        let (own, link) = (
            format!("{input}.{extension}"),
            format!("to-{input}.{extension}"),
        );
        folder.write(&own, &folder.read(input));
        symlink(&own, folder.path(&link)).unwrap();
        folder.refuses(&format!("{command} {input} -o {own}"), 1, &["--force"]);
        for (from, to) in [(&own, &own), (&own, &link), (&link, &own)] {
            folder.refuses(
                &format!("{command} {from} -o ./{to} --force"),
                1,
                &["also an input"],
            );
        }
        assert!(folder.read(&own) == folder.read(input));
    }
}

#[test]
fn two_inputs_for_one_output_stop_everything() {
    let folder = inputs();
    for (command, input, extension) in &COMMANDS[..3] {
        for name in ["a/x.one", "b/x.two", "c/y", "c/z"] {
            folder.write(name, &folder.read(input));
        }
        let output = format!("-o {{stem}}.{extension} --force");
        folder.refuses(
            &format!("{command} {input} a b {output}"),
            2,
            &["x.one", "x.two"],
        );
        folder.write(&format!("y.{extension}"), b"old");
        symlink(
            format!("y.{extension}"),
            folder.path(&format!("z.{extension}")),
        )
        .unwrap();
        folder.refuses(&format!("{command} c {output}"), 2, &["c/y", "c/z"]);
    }
}

#[test]
fn control_codes_in_names_and_headers_reach_no_terminal() {
    let folder = inputs();
    folder.write(
        "header",
        b"P7\nWIDTH 1\nHEIGHT 1\nDEPTH 1\nMAXVAL 1\nTUPLTYPE \x1b[2J\x9b\nENDHDR\n\0",
    );
    let mut calls = vec![
        "encode header -o a.jp2".to_owned(),
        "convert header -o a.png --format srgb8".into(),
    ];
    for (command, input, extension) in COMMANDS {
        calls.push(format!("{command} \x1b[2J\u{9b} -o a.{extension}"));
        calls.push(format!("{command} {input} -o \x1b[2J\u{9b}/a.{extension}"));
        calls.push(format!(
            "{command} {input} -o a.{extension} --[2J\x1b[2J\u{9b}"
        ));
    }
    for arguments in calls {
        let text = folder.run(&arguments).stderr;
        assert!(
            text.contains("[2J") && !text.contains(['\x1b', '\u{9b}']),
            "{text:?}"
        );
    }
}
