//! What `encode` and `transcode` share: the kinds of JPEG 2000 output, and writing many of them.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use rayon::prelude::*;
use wavelane::{BlockCoder, Container, Error, Progress};

use crate::{
    args::{Device, Shared},
    batch::{FILES_AT_ONCE, Files, Tally},
    console::Console,
    failure::{Failure, Result},
    input::Input,
    output::{self, Outputs},
};

/// An input of up to this many bytes cannot keep the threads busy by itself.
const SMALL_FILE: u64 = 1 << 20;

/// What an output's name asks for.
#[derive(Clone, Copy)]
pub struct Named {
    /// Nothing for a pipe or device with no extension.
    pub container: Option<Container>,
    pub needs_ht: bool,
}

impl Named {
    pub fn of(path: &Path) -> Result<Self> {
        let named = |container, needs_ht| Self {
            container: Some(container),
            needs_ht,
        };
        let extensions = [
            ("jp2", named(Container::Jp2, false)),
            ("jph", named(Container::Jph, true)),
            ("j2k", named(Container::Codestream, false)),
            ("j2c", named(Container::Codestream, false)),
            ("jhc", named(Container::Codestream, true)),
        ];
        let unnamed = Self {
            container: None,
            needs_ht: false,
        };
        output::by_extension(path, &extensions, unnamed)
    }

    /// Warns where the file will not be what its name says.
    pub fn check(self, path: &Path, coder: BlockCoder, console: &Console) {
        if self.container == Some(Container::Jp2) && coder == BlockCoder::Ht {
            let text = "JP2 cannot hold HT blocks, so this is JPH, whose extension is .jph";
            console.warn(path.display(), text);
        }
    }
}

/// One input and its output, which has passed its checks.
pub struct Job<'a> {
    pub input: &'a Input,
    path: &'a Path,
    outputs: &'a Outputs<'a>,
    pub memory_limit: u64,
    pub progress: Progress,
}

/// What there is to say of a file that is done.
#[derive(Default)]
pub struct Remarks {
    pub warnings: Vec<String>,
    pub note: Option<String>,
}

impl Job<'_> {
    /// Beside the output, as the system's folder for temporary files is often in memory.
    pub fn spill_folder(&self) -> Option<PathBuf> {
        let folder = Path::new(".").join(self.path.parent()?);
        (!output::is_stream(self.path)).then_some(folder)
    }

    /// Opens the output, lets `fill` write it, and puts it in place: if `sync` is set, only once
    /// the disk has it.
    pub fn write<T>(
        &self,
        sync: bool,
        fill: impl FnOnce(&mut Watched) -> wavelane::Result<T>,
    ) -> Result<T> {
        let on_output = |error| Failure::on_output(self.path, error);
        let mut output = self.outputs.create(self.path).map_err(on_output)?;
        let file = output.file().map_err(on_output)?;
        let mut watched = Watched {
            file,
            has_failed: false,
        };
        let result = fill(&mut watched).map_err(|error| match error {
            Error::Io(error) if watched.has_failed || is_out_of_room(&error) => on_output(error),
            Error::Limit(_) => Failure::of(self.input, format!("{error} (see --memory-limit)")),
            error => Failure::of(self.input, error),
        })?;
        if sync && !output::is_stream(self.path) {
            file.sync_data().map_err(on_output)?;
        }
        output.commit().map_err(on_output)?;
        Ok(result)
    }
}

/// The spill file lies beside the output, and is the first to fill the disk.
fn is_out_of_room(error: &io::Error) -> bool {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    matches!(error.kind(), FileTooLarge | QuotaExceeded | StorageFull)
}

/// A file that remembers whether a failure was its own.
pub struct Watched<'a> {
    file: &'a File,
    has_failed: bool,
}

impl Write for Watched<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file
            .write(bytes)
            .inspect_err(|_| self.has_failed = true)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Does large files one by one, and small ones side by side.
pub fn run(
    files: &Files,
    shared: &Shared,
    console: &mut Console,
    work: impl Fn(&Job) -> Result<Remarks> + Sync,
) -> Result<()> {
    if shared.device == Device::Gpu {
        let why = "encoding and transcoding run on the processor only";
        return Err(Failure::of("--device gpu", why));
    }
    shared.start_threads()?;
    let (outputs, mut tally) = (files.outputs(shared), Tally::new(files, console));
    let threads = rayon::current_num_threads();
    let is_small = |input: &Input| {
        let is_small = |file: fs::Metadata| file.is_file() && file.len() <= SMALL_FILE;
        threads > 1 && fs::metadata(&input.0).is_ok_and(is_small)
    };
    let pairs = Vec::from_iter(files.pairs());
    let runs = pairs.chunk_by(|a, b| is_small(a.0) && is_small(b.0));
    for group in runs.flat_map(|run| run.chunks(FILES_AT_ONCE)) {
        let progress = tally.progress(group.len() == 1);
        let one = |&(input, path): &(&Input, &Path)| {
            let checked = outputs.check(path);
            checked.map_err(|error| Failure::on_output(path, error))?;
            work(&Job {
                input,
                path,
                outputs: &outputs,
                memory_limit: shared.memory_limit / group.len().min(threads) as u64,
                progress: progress.clone(),
            })
        };
        let results: Vec<_> = group.par_iter().map(one).collect();
        for (&(input, _), result) in group.iter().zip(results) {
            if let Some(Remarks { warnings, note }) = tally.record(result) {
                tally.console.warn_of_all(input, &warnings);
                note.inspect(|note| tally.console.note(input, note));
            }
        }
    }
    tally.finish()
}
