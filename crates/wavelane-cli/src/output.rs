//! Output files that appear whole or not at all.

use std::{
    collections::HashSet,
    fs::{self, File, Permissions},
    io::{self, IsTerminal, Seek, Write},
    path::{Path, PathBuf},
    sync::OnceLock,
};

use tempfile::TempPath;

use crate::{
    failure::{Failure, Result, is_dash},
    input::Input,
    interrupt::Delay,
};

/// Writes to standard output.
pub fn print(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    stdout
        .write_all(bytes)
        .and_then(|()| stdout.flush())
        .map_err(Failure::on_stdout)
}

/// Whether `path` is a pipe or device, which is written directly.
pub fn is_stream(path: &Path) -> bool {
    is_dash(path) || fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// The type that an output's extension picks, in any letter case. A pipe or device needs none.
pub fn by_extension<T: Copy>(path: &Path, types: &[(&str, T)], for_stream: T) -> Result<T> {
    let extension = path.extension().unwrap_or_default();
    let why = match types.iter().find(|it| extension.eq_ignore_ascii_case(it.0)) {
        Some(&(_, found)) => return Ok(found),
        None if extension.is_empty() && is_stream(path) => return Ok(for_stream),
        None if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
            let pattern = path.join("{stem}").with_extension(types[0].0);
            format!("is a folder; use a pattern such as '{}'", pattern.display())
        }
        None => {
            let names = Vec::from_iter(types.iter().map(|it| it.0)).join(", ");
            format!("the extension picks the file type; expected one of {names}")
        }
    };
    Err(Failure::wrong_call(format!("{}: {why}", path.display())))
}

/// Decides what may be written, and opens it.
pub struct Outputs<'a> {
    force: bool,
    make_folders: bool,
    inputs: &'a [Input],
    real_inputs: OnceLock<HashSet<PathBuf>>,
}

impl<'a> Outputs<'a> {
    pub fn new(inputs: &'a [Input], force: bool, make_folders: bool) -> Self {
        Self {
            force,
            make_folders,
            inputs,
            real_inputs: OnceLock::new(),
        }
    }

    /// Refuses a path that must not be written.
    pub fn check(&self, path: &Path) -> io::Result<()> {
        let refusal = if is_dash(path) && io::stdout().is_terminal() && !self.force {
            "is a terminal; redirect it, or pass --force to print binary data"
        } else if is_stream(path) || fs::symlink_metadata(path).is_err() {
            return Ok(());
        } else if path.is_dir() {
            "is a folder"
        } else if self.is_input(path) {
            "is also an input"
        } else if !self.force {
            "already exists; pass --force to replace it"
        } else {
            return Ok(());
        };
        Err(io::Error::other(refusal))
    }

    /// Opens a path that has passed [`Self::check`].
    pub fn create(&self, path: &Path) -> io::Result<Output> {
        if is_stream(path) {
            let file = if is_dash(path) {
                stdout()?
            } else {
                File::options().write(true).open(path)?
            };
            return Ok(Output {
                file: Some(file),
                place: Place::Stream,
            });
        }
        // Replace the file that a link points to, and leave the link.
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let folder = path.parent().unwrap_or(&path);
        if self.make_folders {
            fs::create_dir_all(folder)?;
        }
        let delay = Delay::new()?;
        let old_permissions = fs::metadata(&path).ok().map(|old| old.permissions());
        let create = |name: &Path| create_new(name, old_permissions.as_ref());
        let mut builder = tempfile::Builder::new();
        let (file, temporary) = builder
            .prefix(".wavelane-")
            .suffix(".tmp")
            .make_in(folder, create)?
            .into_parts();
        let place = Place::Beside {
            temporary,
            path,
            replace: self.force,
            _delay: delay,
        };
        Ok(Output {
            file: Some(file),
            place,
        })
    }

    fn is_input(&self, path: &Path) -> bool {
        let real_inputs = self.real_inputs.get_or_init(|| {
            let real = |Input(path): &Input| {
                fs::canonicalize(if is_dash(path) {
                    Path::new("/dev/stdin")
                } else {
                    path
                })
            };
            self.inputs.iter().flat_map(real).collect()
        });
        fs::canonicalize(path).is_ok_and(|real| real_inputs.contains(&real))
    }
}

/// An open output. Dropping it without [`Output::commit`] removes what was written.
pub struct Output {
    file: Option<File>,
    place: Place,
}

enum Place {
    /// A temporary file beside `path`. Fields drop in order: the file goes before the delay ends.
    Beside {
        temporary: TempPath,
        path: PathBuf,
        replace: bool,
        _delay: Delay,
    },
    /// A pipe or device.
    Stream,
    /// A nameless file, to be copied to this pipe or device.
    Spool(File),
}

impl Output {
    pub fn file(&mut self) -> io::Result<&mut File> {
        if let (None, Place::Beside { temporary, .. }) = (&self.file, &self.place) {
            self.file = Some(File::options().append(true).open(temporary)?);
        }
        Ok(self
            .file
            .as_mut()
            .expect("only a file with a name is ever closed"))
    }

    /// Gives up the descriptor until the next append. There can be 16,384 outputs at once.
    pub fn rest(&mut self) {
        if matches!(self.place, Place::Beside { .. }) {
            self.file = None;
        }
    }

    /// Lets [`Self::file`] seek. Call it before writing.
    pub fn make_seekable(&mut self) -> io::Result<()> {
        if matches!(self.place, Place::Stream)
            && let Some(stream) = self.file.replace(tempfile::tempfile()?)
        {
            self.place = Place::Spool(stream);
        }
        Ok(())
    }

    /// Puts the file in its place.
    pub fn commit(self) -> io::Result<()> {
        match (self.place, self.file) {
            (
                Place::Beside {
                    temporary,
                    path,
                    replace,
                    _delay,
                },
                file,
            ) => {
                drop(file);
                if replace {
                    temporary.persist(path)?
                } else {
                    temporary.persist_noclobber(path)?
                }
            }
            (Place::Spool(mut stream), Some(mut file)) => {
                file.rewind()?;
                io::copy(&mut file, &mut stream)?;
            }
            _ => {}
        }
        Ok(())
    }
}

/// Creates a file with the permissions of the one it replaces, or else with the usual ones.
#[cfg(unix)]
fn create_new(path: &Path, old: Option<&Permissions>) -> io::Result<File> {
    use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
    // Its owner has to be able to write it.
    let mode = old.map(|old| old.mode() & 0o777 | 0o200);
    let file = File::options()
        .write(true)
        .create_new(true)
        .mode(mode.unwrap_or(0o666))
        .open(path)?;
    if let Some(mode) = mode {
        // This undoes the umask. Some file systems have no modes, and that is no failure.
        let _ = file.set_permissions(Permissions::from_mode(mode));
    }
    Ok(file)
}

#[cfg(not(unix))]
fn create_new(path: &Path, _old: Option<&Permissions>) -> io::Result<File> {
    File::create_new(path)
}

/// Standard output without its line buffer, which would search and copy the pixels.
fn stdout() -> io::Result<File> {
    #[cfg(unix)]
    let handle = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned();
    #[cfg(windows)]
    let handle = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned();
    handle.map(File::from)
}
