//! Finding and opening inputs.

use std::{
    fmt,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use tempfile::SpooledData;
use wavelane::{Http, Image, public_url};

use crate::{
    console::Console,
    failure::{Failure, Result, is_dash},
};

/// The files that a folder stands for.
pub struct Kind {
    pub name: &'static str,
    pub extensions: &'static [&'static str],
    pub has_signature: fn(&[u8]) -> bool,
}

pub const JPEG_2000: Kind = Kind {
    name: "JPEG 2000",
    extensions: &["jp2", "jpx", "jpf", "jph", "j2k", "j2c", "jpc", "jhc"],
    has_signature,
};

/// The JP2 signature box (I.5.1), and the markers SOC and SIZ.
const SIGNATURES: [&[u8]; 2] = [b"\0\0\0\x0cjP  \r\n\x87\n", b"\xff\x4f\xff\x51"];
/// More of a pipe than this waits in a nameless temporary file.
const PIPE_BYTES_IN_MEMORY: usize = 8 << 20;

/// A file, a URL, or `-` for standard input. It is shown without what may be secret in a URL.
pub struct Input(pub PathBuf);

impl Input {
    pub fn open(&self) -> Result<Image<'static>> {
        let open = || {
            if let Some(url) = as_url(&self.0) {
                return Image::from_source(Http::open(url)?);
            }
            if is_dash(&self.0) {
                return open_pipe(io::stdin().lock());
            }
            let file = File::open(&self.0)?;
            if file.metadata()?.is_file() {
                Image::from_source(file)
            } else {
                open_pipe(file)
            }
        };
        open().map_err(|error| Failure::of(self, error))
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if is_dash(&self.0) {
            f.write_str("standard input")
        } else if let Some(url) = as_url(&self.0) {
            f.write_str(&public_url(url))
        } else {
            self.0.display().fmt(f)
        }
    }
}

/// Replaces each folder with its files of a kind. A folder that fails is reported and left out.
pub fn expand(paths: &[PathBuf], kind: &Kind, console: &mut Console) -> Result<Vec<Input>> {
    if paths.iter().filter(|path| is_dash(path)).count() > 1 {
        return Err(Failure::wrong_call("standard input can be read only once"));
    }
    let mut inputs = Vec::new();
    for path in paths {
        if !is_folder(path) {
            inputs.push(Input(path.clone()));
            continue;
        }
        match list(path, kind) {
            Ok(files) => inputs.extend(files.into_iter().map(Input)),
            Err(error) => console.fail(&Failure::of(path.display(), error)),
        }
    }
    Ok(inputs)
}

pub fn as_url(path: &Path) -> Option<&str> {
    let text = path.to_str()?;
    let scheme = text.split_once("://")?.0;
    let is_web = ["http", "https"]
        .iter()
        .any(|it| scheme.eq_ignore_ascii_case(it));
    is_web.then_some(text)
}

pub fn is_folder(path: &Path) -> bool {
    !is_dash(path) && path.is_dir()
}

fn list(folder: &Path, kind: &Kind) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if belongs_in_batch(&path, kind) {
            files.push(path);
        }
    }
    if files.is_empty() {
        return Err(io::Error::other(format!(
            "no {} files here (subfolders are not searched)",
            kind.name
        )));
    }
    files.sort();
    Ok(files)
}

/// A file named as one of the kind counts whatever it holds, so that a ruined one is reported. The
/// exception is the `._` twin that macOS writes beside each file.
fn belongs_in_batch(path: &Path, kind: &Kind) -> bool {
    let extension = path.extension().unwrap_or_default();
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let named = kind
        .extensions
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
        && !name.starts_with(b"._");
    let signed = || {
        File::open(path)
            .and_then(read_start)
            .is_ok_and(|start| (kind.has_signature)(&start))
    };
    fs::metadata(path).map_or(named, |metadata| metadata.is_file() && (named || signed()))
}

pub fn read_start(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    reader
        .take(SIGNATURES[0].len() as u64)
        .read_to_end(&mut start)?;
    Ok(start)
}

pub fn has_signature(start: &[u8]) -> bool {
    SIGNATURES
        .iter()
        .any(|signature| start.starts_with(signature))
}

/// Decoding jumps about in its input, so a pipe is first read to its end.
fn open_pipe(mut pipe: impl Read) -> wavelane::Result<Image<'static>> {
    let start = read_start(&mut pipe)?;
    if !has_signature(&start) {
        // The library names the fault, and an endless stream does not fill the disk.
        return Image::from_source(start);
    }
    let mut copy = tempfile::spooled_tempfile(PIPE_BYTES_IN_MEMORY);
    io::copy(&mut start.chain(pipe), &mut copy)?;
    match copy.into_inner() {
        SpooledData::InMemory(bytes) => Image::from_source(bytes.into_inner()),
        SpooledData::OnDisk(file) => Image::from_source(file),
    }
}
