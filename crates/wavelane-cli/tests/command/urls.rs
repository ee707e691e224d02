//! Inputs at URLs, from a server on the loopback interface.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use crate::support::*;

/// Serves the sample as `a.jp2`, whole, and returns the server's URL with a password in it.
fn serve() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://me:secret@{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request = String::from_iter(lines.take_while(|line| !line.is_empty()));
            let (status, body) = match request.starts_with("GET /a.jp2") {
                true => ("200 OK", SAMPLE),
                false => ("404 Not Found", &[][..]),
            };
            let length = body.len();
            let head = format!(
                "HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
            );
            // A client may hang up once it has the headers that it wanted.
            drop(stream.write_all(&[head.as_bytes(), body].concat()));
        }
    });
    url
}

#[test]
fn a_url_is_read_like_a_file_and_its_secrets_are_not_shown() {
    let (folder, server) = (Folder::with(SAMPLE), serve());
    let run = |arguments: &str| {
        let mut command =
            folder.command(&arguments.replace("URL", &format!("{server}/a.jp2?key=secret")));
        let done = Done::from(command.env("NO_PROXY", "127.0.0.1").output().unwrap());
        let text = done.stderr.clone() + &String::from_utf8_lossy(&done.stdout);
        assert!(!text.contains("secret"), "{text}");
        done
    };
    run("decode URL -o {stem}.ppm").succeeds_silently();
    assert!(folder.read("a.ppm") == folder.decode("b.ppm", ""));
    run("transcode URL -o {stem}.jph --to ht").says(0, &["/a.jp2: warning"]);
    assert!(folder.components("a.jph") == folder.components("in"));
    for arguments in ["info URL", "info URL --json"] {
        assert!(run(arguments).succeeds_silently().text().contains("/a.jp2"));
    }
    run(&format!("info {server}/absent?key=secret")).says(1, &["/absent", "404"]);
    run("decode URL URL -o {stem}.png").says(2, &["would both"]);
    run("encode URL -o a.jp2").says(1, &["only JPEG 2000"]);
    run("devices URL").says(2, &["/a.jp2"]);
}
