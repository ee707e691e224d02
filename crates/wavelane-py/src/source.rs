//! Python's bytes, paths, URLs and file objects as sources of a file.

use std::{
    fs::File,
    io,
    path::PathBuf,
    slice,
    sync::{Arc, Mutex, PoisonError},
};

use pyo3::{
    buffer::PyUntypedBuffer,
    exceptions::PyTypeError,
    intern,
    prelude::*,
    pybacked::PyBackedBytes,
    sync::PyOnceLock,
    types::{PyMemoryView, PyString, PyType},
};
use wavelane::{Http, Image, Source};

use crate::{call::Kept, errors::Name};

/// A file that is yet to be opened.
pub struct Input {
    pub name: Name,
    kind: Kind,
}

enum Kind {
    Opened(Arc<Image<'static>>),
    Memory(Memory),
    Path(PathBuf),
    Reopened(PathBuf),
    Url(String),
    Object(Py<PyAny>, Arc<Mutex<()>>),
}

impl Input {
    pub fn new(source: &Bound<PyAny>) -> PyResult<Self> {
        static BYTES_IO: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let py = source.py();
        let (name, kind) = if let Ok(image) = source.cast::<crate::image::Image>() {
            let image = image.get();
            (image.name.clone(), Kind::Opened(image.image.clone()))
        } else if let Ok(buffer) = PyUntypedBuffer::get(source) {
            (Name::None, Kind::Memory(Memory::new(source, buffer)?))
        } else if source.is_instance(BYTES_IO.import(py, "io", "BytesIO")?)? {
            // Unlike `getbuffer`, this shares the bytes and leaves the object free to be closed.
            let (bytes, start) = (
                source.call_method0("getvalue")?,
                source.call_method0("tell")?,
            );
            let mut memory = Memory::new(&bytes, PyUntypedBuffer::get(&bytes)?)?;
            memory.start = start.extract()?;
            (Name::None, Kind::Memory(memory))
        } else if source.hasattr(intern!(py, "read"))? {
            let seekable = source.getattr_opt("seekable")?;
            if !seekable.map_or(Ok(false), |seekable| seekable.call0()?.is_truthy())? {
                return Self::new(&PyMemoryView::from(&source.call_method0("read")?)?.into_any());
            }
            (
                Name::None,
                Kind::Object(source.clone().unbind(), Kept::turn(source)),
            )
        } else if let Ok(url) = source.cast::<PyString>()
            && let Some(name) = public_url(url)
        {
            (Name::Url(name), Kind::Url(url.extract()?))
        } else if source.is_instance_of::<PyString>() || source.hasattr("__fspath__")? {
            let path: PathBuf = source.extract()?;
            (Name::Path(path.clone()), Kind::Path(path))
        } else {
            return Err(PyTypeError::new_err(format!(
                "expected bytes, a path, a URL or a binary file object, not {}",
                source.get_type().name()?
            )));
        };
        Ok(Self { name, kind })
    }

    /// The input at this place in a batch.
    pub fn in_batch(source: &Bound<PyAny>, index: usize) -> PyResult<Self> {
        /// A batch can have more paths than a process may keep open.
        const MOST_OPEN: usize = 32;
        let Self { name, kind } = Self::new(source)?;
        Ok(Self {
            name: match name {
                Name::None => Name::Index(index),
                name => name,
            },
            kind: match kind {
                Kind::Path(path) if index >= MOST_OPEN => Kind::Reopened(path),
                kind => kind,
            },
        })
    }

    /// Reads the headers. Call it without the GIL.
    pub fn open(self) -> (Name, wavelane::Result<Arc<Image<'static>>>) {
        let image = match self.kind {
            Kind::Opened(image) => return (self.name, Ok(image)),
            Kind::Memory(memory) => Image::from_source(memory),
            Kind::Path(path) => Image::open(path),
            Kind::Reopened(path) => Image::from_source(Reopened(path)),
            Kind::Url(url) => Http::open(&url)
                .map_err(Into::into)
                .and_then(Image::from_source),
            Kind::Object(file, turn) => FileObject::open(file, turn)
                .map_err(Into::into)
                .and_then(Image::from_source),
        };
        (self.name, image.map(Arc::new))
    }
}

/// If `text` is an `http` or `https` URL: the form of it that a message may have.
#[pyfunction]
pub fn public_url(text: &Bound<PyString>) -> Option<String> {
    // A file's name need not be Unicode.
    let text = text.to_str().ok()?;
    let (scheme, _) = text.split_once("://")?;
    let is_web = matches!(&*scheme.to_ascii_lowercase(), "http" | "https");
    is_web.then(|| wavelane::public_url(text))
}

/// The bytes of a contiguous buffer, from `start` on.
struct Memory {
    buffer: PyUntypedBuffer,
    start: usize,
}

impl Memory {
    fn new(owner: &Bound<PyAny>, buffer: PyUntypedBuffer) -> PyResult<Self> {
        let buffer = match buffer.is_c_contiguous() {
            true => buffer,
            false => PyUntypedBuffer::get(&PyMemoryView::from(owner)?.call_method0("tobytes")?)?,
        };
        Ok(Self { buffer, start: 0 })
    }

    #[allow(unsafe_code)]
    fn bytes(&self) -> &[u8] {
        let length = self.buffer.len_bytes();
        if self.start >= length {
            return &[];
        }
        // SAFETY: the buffer is contiguous, and its owner cannot move or free it while it is held.
        let bytes = unsafe { slice::from_raw_parts(self.buffer.buf_ptr().cast(), length) };
        &bytes[self.start..]
    }
}

impl Source for Memory {
    fn size(&self) -> io::Result<u64> {
        self.bytes().size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.bytes().read_at(offset, buffer)
    }

    fn as_bytes(&self) -> Option<&[u8]> {
        Some(self.bytes())
    }
}

/// A file that is open only during each read.
struct Reopened(PathBuf);

impl Source for Reopened {
    fn size(&self) -> io::Result<u64> {
        File::open(&self.0)?.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        File::open(&self.0)?.read_at(offset, buffer)
    }
}

/// A seekable file object, from its position on. Each read puts the position back.
struct FileObject {
    file: Py<PyAny>,
    /// Shared by all that read this object. It is taken before the GIL, which a read can give up.
    turn: Arc<Mutex<()>>,
    start: u64,
}

impl FileObject {
    fn open(file: Py<PyAny>, turn: Arc<Mutex<()>>) -> io::Result<Self> {
        let mut object = Self {
            file,
            turn,
            start: 0,
        };
        object.start = object.in_turn(|file| Ok(file.call_method0("tell")?.extract()?))?;
        Ok(object)
    }

    fn in_turn<T>(&self, work: impl FnOnce(&Bound<PyAny>) -> io::Result<T>) -> io::Result<T> {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        Python::attach(|py| work(self.file.bind(py)))
    }
}

impl Source for FileObject {
    fn size(&self) -> io::Result<u64> {
        self.in_turn(|file| {
            file.call_method1("seek", (0, 2))?;
            let end: u64 = file.call_method0("tell")?.extract()?;
            file.call_method1("seek", (self.start,))?;
            Ok(end.saturating_sub(self.start))
        })
    }

    fn read_at(&self, offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        self.in_turn(|file| {
            file.call_method1("seek", (self.start + offset,))?;
            while !buffer.is_empty() {
                let bytes = file.call_method1("read", (buffer.len(),))?;
                let bytes: PyBackedBytes = bytes.extract().map_err(PyErr::from)?;
                let part = buffer.split_off_mut(..bytes.len());
                let part = part.filter(|part| !part.is_empty());
                part.ok_or(io::ErrorKind::UnexpectedEof)?
                    .copy_from_slice(&bytes);
            }
            file.call_method1("seek", (self.start,))?;
            Ok(())
        })
    }
}
