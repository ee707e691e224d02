//! Remote files: how little is fetched, and servers that misbehave.

mod common;

use std::{
    io::{self, BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    ops::Range,
    sync::{Arc, Mutex},
    thread,
};

use common::{as_coded, assert_same, decode, decoder, for_random_files, random_request};
use wavelane::{DecodeOptions, Error, Http, Image, Isa, Picture, Region, Source, public_url};
use wavelane_testkit as kit;

/// A request's number, counted from 0, and what it asks for.
struct Request {
    number: usize,
    range: Range<usize>,
    head: String,
}

/// Serves on loopback, a request to a connection, and gives the URL.
fn serve(answer: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/scan.j2k", listener.local_addr().unwrap());
    let answer = Arc::new(answer);
    let talk = move |number, mut stream: TcpStream| {
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n");
        let range = head
            .lines()
            .find_map(|line| line.strip_prefix("range: bytes="));
        let (first, last) = range.unwrap().split_once('-').unwrap();
        let range = first.parse().unwrap()..last.parse::<usize>().unwrap() + 1;
        // The client may have all that it wants.
        let _ = stream.write_all(&answer(&Request {
            number,
            range,
            head,
        }));
    };
    thread::spawn(move || {
        for (number, stream) in listener.incoming().enumerate() {
            let talk = talk.clone();
            thread::spawn(move || talk(number, stream.unwrap()));
        }
    });
    url
}

fn reply(status: u16, headers: &str, body: &[u8]) -> Vec<u8> {
    let head = format!("HTTP/1.1 {status} X\r\nConnection: close\r\n{headers}\r\n");
    [head.as_bytes(), body].concat()
}

fn part(file: &[u8], range: &Range<usize>, headers: &str) -> Vec<u8> {
    let (start, end, size) = (range.start, range.end.min(file.len()), file.len());
    let (last, length) = (end - 1, end - start);
    let headers = format!(
        "Content-Range: bytes {start}-{last}/{size}\r\nContent-Length: {length}\r\n{headers}"
    );
    reply(206, &headers, &file[start..end])
}

fn fetch(url: &str, request: &DecodeOptions) -> wavelane::Result<Picture> {
    decoder(Isa::best(), 2).decode(&Image::from_source(Http::open(url)?)?, request)
}

/// Noise in `tiles` by `tiles` tiles of 256 x 256.
fn tiled(tiles: u32, markers: bool) -> Vec<u8> {
    let mut options = kit::Options::new(256 * tiles, 256 * tiles, 1, 8);
    (options.tile_size, options.tlm, options.plt) = (Some([256; 2]), markers, markers);
    kit::repeated(&options, |_, x, y| ((x * 7919 + y).pow(2) % 251) as i64)
}

fn window(x: u32, y: u32, size: u32) -> DecodeOptions {
    let region = Some(Region {
        x,
        y,
        width: size,
        height: size,
    });
    DecodeOptions {
        region,
        ..as_coded()
    }
}

#[test]
fn any_request_gives_what_the_local_file_does() {
    for_random_files(40, |encoded, rng| {
        let (request, file) = (random_request(encoded, rng), encoded.bytes.clone());
        // Short replies are allowed, and make even a small file take many.
        let most = rng.usize(file.len() / 20 + 1..=file.len());
        let url = serve(move |Request { range, .. }| {
            part(&file, &(range.start..range.end.min(range.start + most)), "")
        });
        assert_same(
            &fetch(&url, &request).unwrap(),
            &decode(&encoded.bytes, &request).unwrap(),
        );
    });
}

#[test]
fn faults_that_pass_give_the_right_picture() {
    type Answer = fn(&[u8], &Request) -> Vec<u8>;
    let answers: [(&str, Answer); 6] = [
        ("ignores ranges", |file, _| {
            reply(200, &format!("Content-Length: {}\r\n", file.len()), file)
        }),
        ("states no length", |file, _| reply(200, "", file)),
        ("starts to ignore ranges", |file, request| {
            match request.number {
                0 => part(file, &request.range, ""),
                _ => reply(200, &format!("Content-Length: {}\r\n", file.len()), file),
            }
        }),
        ("is busy", |file, request| match request.number {
            0 | 2 | 3 => reply(503, "", &[]),
            _ => part(file, &request.range, ""),
        }),
        ("hangs up", |file, request| match request.number {
            0 | 3 => Vec::new(),
            _ => part(file, &request.range, ""),
        }),
        ("cuts replies", |file, request| {
            let mut reply = part(file, &request.range, "");
            reply.truncate(50_000 - 25_000 * usize::from(request.number == 0));
            reply
        }),
    ];
    for markers in [false, true] {
        let file = tiled(2, markers);
        let expected = decode(&file, &as_coded()).unwrap();
        for (name, answer) in answers {
            let (file, _name) = (file.clone(), common::Context(name));
            let url = serve(move |request| answer(&file, request));
            assert_same(&fetch(&url, &as_coded()).unwrap(), &expected);
        }
    }
}

#[test]
fn lasting_faults_are_named_without_the_urls_secrets() {
    type Answer = fn(&[u8], &Request) -> Vec<u8>;
    let answers: [(&str, Answer); 9] = [
        ("404", |_, _| reply(404, "", b"secret")),
        ("changed", |file, request| {
            part(
                file,
                &request.range,
                &format!("ETag: \"{}\"\r\n", request.number),
            )
        }),
        ("changed", |file, request| {
            part(
                file,
                &request.range,
                &format!("Last-Modified: {}\r\n", request.number),
            )
        }),
        ("changed", |file, request| {
            part(
                &[file, &vec![0; request.number]].concat(),
                &request.range,
                "",
            )
        }),
        ("changed", |file, request| match request.number {
            0 => part(file, &request.range, ""),
            _ => reply(416, "", &[]),
        }),
        ("not to the range", |file, _| part(file, &(0..100), "")),
        ("compresses", |file, request| {
            part(file, &request.range, "Content-Encoding: gzip\r\n")
        }),
        ("cut short", |file, _| {
            reply(
                200,
                &format!("Content-Length: {}\r\n", file.len()),
                &file[..99_999],
            )
        }),
        ("redirection", |_, _| {
            reply(
                302,
                "Location: /scan.j2k?secret\r\nContent-Length: 0\r\n",
                &[],
            )
        }),
    ];
    let file = tiled(2, true);
    for (cause, answer) in answers {
        let file = file.clone();
        let url = serve(move |request| answer(&file, request)).replace("//", "//secret:secret@")
            + "?secret";
        // A failed read is no damage to the file, so `partial` does not excuse it.
        let error = fetch(&url, &common::partial(&as_coded())).unwrap_err();
        let text = format!("{error} {error:?}");
        assert!(
            matches!(error, Error::Io(_)) && text.contains(cause) && !text.contains("secret"),
            "{cause}: {text}"
        );
    }
}

#[test]
fn without_markers_a_slow_server_is_not_asked_for_each_tile() {
    let (file, requests) = (tiled(8, false), Arc::new(Mutex::new(0)));
    let (expected, counter) = (
        decode(&file, &window(1900, 1900, 64)).unwrap(),
        requests.clone(),
    );
    let url = serve(move |request| {
        *counter.lock().unwrap() += 1;
        thread::sleep(std::time::Duration::from_millis(300));
        part(&file, &request.range, "")
    });
    assert_same(&fetch(&url, &window(1900, 1900, 64)).unwrap(), &expected);
    assert!(*requests.lock().unwrap() <= 8, "{requests:?}");
}

#[test]
fn a_password_in_the_url_is_sent_unescaped() {
    let file = tiled(1, true);
    let url = serve(
        move |request| match request.head.contains("Basic bWU6YUBiL2M=") {
            true => part(&file, &request.range, ""),
            false => reply(401, "", &[]),
        },
    );
    assert!(fetch(&url.replace("//", "//me:a%40b%2Fc@"), &as_coded()).is_ok());
    assert!(
        fetch(&url, &as_coded())
            .unwrap_err()
            .to_string()
            .contains("401")
    );
}

#[test]
fn a_public_url_has_no_secrets() {
    for (url, public) in [
        (
            "https://me:secret@example.org:81/a@2x.jp2?secret#secret",
            "https://example.org:81/a@2x.jp2",
        ),
        (
            "https://example.org/a.jp2?me=secret@secret",
            "https://example.org/a.jp2",
        ),
        (
            "https://me:sec/ret@example.org/a.jp2?secret",
            "https://example.org/a.jp2",
        ),
        (
            "https://me:sec?ret@example.org/a.jp2",
            "https://example.org/a.jp2",
        ),
        (
            "https://me:se cr@et@example.org/a b.jp2",
            "https://example.org/a b.jp2",
        ),
        ("https://example.org?secret", "https://example.org"),
    ] {
        assert_eq!(public_url(url), public);
    }
    let error = Http::open("http://me:sec/ret@127.0.0.1/a.jp2")
        .err()
        .unwrap();
    assert_eq!(error.kind(), io::ErrorKind::InvalidInput);
}

/// Counts the times that a reader has to wait for the network, and the bytes.
struct Counted<'a> {
    file: &'a [u8],
    fetched: &'a Mutex<(usize, Vec<bool>)>,
}

impl Source for Counted<'_> {
    fn size(&self) -> io::Result<u64> {
        Ok(self.file.len() as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.will_read(std::slice::from_ref(
            &(offset..offset + buffer.len() as u64),
        ))?;
        self.file.read_at(offset, buffer)
    }

    fn read_size(&self) -> u64 {
        256
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn will_read(&self, ranges: &[Range<u64>]) -> io::Result<()> {
        let (waits, held) = &mut *self.fetched.lock().unwrap();
        let bytes = ranges
            .iter()
            .flat_map(|range| range.start as usize..self.file.len().min(range.end as usize));
        *waits += usize::from(
            bytes
                .filter(|&byte| !std::mem::replace(&mut held[byte], true))
                .count()
                > 0,
        );
        Ok(())
    }
}

#[test]
fn with_tlm_and_plt_a_request_waits_seldom_and_fetches_little() {
    let file = tiled(13, true);
    let overview = DecodeOptions {
        reduce: 4,
        ..as_coded()
    };
    for (request, most_waits, most_percent) in [(window(700, 700, 128), 5, 3), (overview, 7, 10)] {
        let mut held = vec![false; file.len()];
        held[..32 << 10].fill(true);
        let fetched = Mutex::new((1, held));
        let image = Image::from_source(Counted {
            file: &file,
            fetched: &fetched,
        })
        .unwrap();
        let picture = decoder(Isa::best(), 1).decode(&image, &request).unwrap();
        assert_same(&picture, &decode(&file, &request).unwrap());
        let (waits, held) = &*fetched.lock().unwrap();
        let bytes = held.iter().filter(|&&held| held).count();
        assert!(
            *waits <= most_waits && 100 * bytes <= most_percent * file.len(),
            "{waits} waits, {bytes} bytes of {}",
            file.len()
        );
    }
}
