//! A folder to run the command in, inputs for it, and readers of its outputs.

use std::{
    fs,
    io::Cursor,
    path::PathBuf,
    process::{Command, Stdio},
};

use serde_json::Value;
use tempfile::TempDir;
use tiff::decoder::DecodingResult;
use wavelane_testkit::{Options, Picture, jp2};

pub const SAMPLE: &[u8] = include_bytes!("../../../../samples/astronaut.jp2");

pub struct Folder(TempDir);

pub struct Done {
    pub status: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Folder {
    /// A folder that holds `input` under the name `in`.
    pub fn with(input: &[u8]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("in", input);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: &[u8]) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// The names in a subfolder, hidden ones included.
    pub fn list(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(name)).unwrap();
        let mut names: Vec<_> = entries
            .map(|e| e.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    /// The command, with arguments that hold no spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wavelane"));
        command
            .args(arguments.split_whitespace())
            .current_dir(&self.0);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &str) -> Done {
        self.command(arguments).output().unwrap().into()
    }

    /// Decodes `in` to a file, with no warning, and returns the file.
    #[track_caller]
    pub fn decode(&self, output: &str, options: &str) -> Vec<u8> {
        self.run(&format!("decode in -o {output} --force {options}"))
            .succeeds_silently();
        self.read(output)
    }

    /// Encodes with no warning, and returns what `info` says of the result.
    #[track_caller]
    pub fn encode(&self, input: &str, output: &str, options: &str) -> Value {
        self.run(&format!("encode {input} -o {output} --force {options}"))
            .succeeds_silently();
        self.info(output)
    }

    #[track_caller]
    pub fn info(&self, name: &str) -> Value {
        let done = self.run(&format!("info {name} --json"));
        serde_json::from_slice(&done.succeeds_silently().stdout).unwrap()
    }

    /// The components of a JPEG 2000 file, one after another.
    #[track_caller]
    pub fn components(&self, name: &str) -> Vec<u8> {
        self.run(&format!(
            "decode {name} -o coded.raw --force --components-as-coded"
        ))
        .succeeds_silently();
        self.read("coded.raw")
    }

    /// Expects a failure that mentions each of `words` and adds no file.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, status: i32, words: &[&str]) {
        let before = self.list(".");
        self.run(arguments).says(status, words);
        assert_eq!(self.list("."), before);
    }
}

impl From<std::process::Output> for Done {
    fn from(output: std::process::Output) -> Self {
        let stderr = String::from_utf8(output.stderr).unwrap();
        Self {
            status: output.status.code(),
            stdout: output.stdout,
            stderr,
        }
    }
}

impl Done {
    #[track_caller]
    pub fn succeeds_silently(self) -> Self {
        assert_eq!((self.status, &*self.stderr), (Some(0), ""));
        self
    }

    #[track_caller]
    pub fn says(self, status: i32, words: &[&str]) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        for word in words {
            assert!(
                self.stderr.contains(word),
                "no {word:?} in {:?}",
                self.stderr
            );
        }
        self
    }

    pub fn text(self) -> String {
        String::from_utf8(self.stdout).unwrap()
    }
}

/// Runs a script in the folder, in which `$0` is the command.
#[cfg(unix)]
pub fn shell(folder: &Folder, script: &str) -> Done {
    let mut shell = Command::new("sh");
    shell
        .args(["-c", script, env!("CARGO_BIN_EXE_wavelane")])
        .current_dir(folder.path("."));
    shell.output().unwrap().into()
}

/// A lossless test image.
pub struct Source(pub Options);

impl Source {
    pub fn new(width: u32, height: u32, components: usize, depth: u8) -> Self {
        Self(Options::new(width, height, components, depth))
    }

    pub fn signed(mut self) -> Self {
        self.0
            .components
            .iter_mut()
            .for_each(|component| component.signed = true);
        self
    }

    pub fn codestream(&self) -> Vec<u8> {
        Picture::Mixed.encode(&self.0).bytes
    }

    /// A JP2 file in an enumerated colour space.
    pub fn jp2(&self, space: u32, header_boxes: &[Vec<u8>], other_boxes: &[Vec<u8>]) -> Vec<u8> {
        let header_boxes = [&[jp2::enumerated_color(space)], header_boxes].concat();
        jp2::wrap(&self.0, &self.codestream(), &header_boxes, other_boxes)
    }

    pub fn at(&self, component: usize, x: u32, y: u32) -> i64 {
        Picture::Mixed.sample(&self.0, component, x.into(), y.into())
    }

    /// Some components, which are not subsampled, interleaved.
    pub fn interleaved(&self, components: &[usize]) -> Vec<i64> {
        let [width, height] = self.0.size;
        let pixels = (0..height).flat_map(|y| (0..width).map(move |x| (x, y)));
        pixels
            .flat_map(|(x, y)| components.iter().map(move |&c| self.at(c, x, y)))
            .collect()
    }

    pub fn samples(&self) -> Vec<i64> {
        self.interleaved(&Vec::from_iter(0..self.0.components.len()))
    }
}

/// A channel definition box, from each channel's type and association.
pub fn channel_definitions(channels: &[(u16, u16)]) -> Vec<u8> {
    let entries = (0..)
        .zip(channels)
        .flat_map(|(index, &(kind, of))| [index, kind, of]);
    let numbers = [channels.len() as u16].into_iter().chain(entries);
    jp2::boxed(b"cdef", &Vec::from_iter(numbers.flat_map(u16::to_be_bytes)))
}

/// A big-endian TIFF directory that starts at `start`, then its values. Fields are a tag, a type, a
/// count and the bytes.
pub fn directory(start: usize, fields: &[(u16, u16, usize, Vec<u8>)]) -> Vec<u8> {
    let (mut table, mut values) = ((fields.len() as u16).to_be_bytes().to_vec(), Vec::new());
    for (tag, kind, count, data) in fields {
        table.extend(
            [tag, kind]
                .into_iter()
                .flat_map(|short| short.to_be_bytes()),
        );
        table.extend((*count as u32).to_be_bytes());
        if data.len() <= 4 {
            table.extend(data.iter().chain(&[0; 4]).take(4));
        } else {
            table.extend(((start + 6 + 12 * fields.len() + values.len()) as u32).to_be_bytes());
            values.extend(data);
        }
    }
    [table, vec![0; 4], values].concat()
}

pub fn big_endian(bytes: &[u8], size: usize, signed: bool) -> Vec<i64> {
    let value = |sample: &[u8]| {
        let sign = -i64::from(signed && sample[0] >= 0x80);
        sample
            .iter()
            .fold(sign, |value, &byte| value << 8 | i64::from(byte))
    };
    bytes.chunks(size).map(value).collect()
}

pub fn little_endian(bytes: &[u8], size: usize, signed: bool) -> Vec<i64> {
    let swapped = bytes
        .chunks(size)
        .flat_map(|sample| sample.iter().rev().copied());
    big_endian(&Vec::from_iter(swapped), size, signed)
}

/// What follows a header that must be there.
#[track_caller]
pub fn after<'a>(header: &str, file: &'a [u8]) -> &'a [u8] {
    assert_eq!(String::from_utf8_lossy(&file[..header.len()]), header);
    &file[header.len()..]
}

/// A PNG file's chunks and samples, with every checksum verified.
pub fn read_png(file: &[u8]) -> (png::Info<'static>, Vec<i64>) {
    let mut options = png::DecodeOptions::default();
    options.set_ignore_adler32(false);
    options.set_skip_ancillary_crc_failures(false);
    let mut reader = png::Decoder::new_with_options(Cursor::new(file), options)
        .read_info()
        .unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    let size = if reader.next_frame(&mut bytes).unwrap().bit_depth == png::BitDepth::Sixteen {
        2
    } else {
        1
    };
    reader.finish().unwrap();
    (reader.info().clone(), big_endian(&bytes, size, false))
}

pub type Tiff = tiff::decoder::Decoder<Cursor<Vec<u8>>>;

pub fn open_tiff(file: Vec<u8>) -> Tiff {
    Tiff::new(Cursor::new(file)).unwrap()
}

pub fn tiff_samples(tiff: &mut Tiff) -> Vec<i64> {
    fn wide<T: Into<i64>>(samples: Vec<T>) -> Vec<i64> {
        samples.into_iter().map(T::into).collect()
    }
    match tiff.read_image().unwrap() {
        DecodingResult::U8(samples) => wide(samples),
        DecodingResult::I8(samples) => wide(samples),
        DecodingResult::U16(samples) => wide(samples),
        DecodingResult::I16(samples) => wide(samples),
        DecodingResult::U32(samples) => wide(samples),
        DecodingResult::I32(samples) => wide(samples),
        _ => panic!("the samples are not integers of up to 32 bits"),
    }
}

/// How often `part` occurs in `file`.
pub fn count(file: &[u8], part: &[u8]) -> usize {
    file.windows(part.len())
        .filter(|window| *window == part)
        .count()
}
