//! The ways to reach a GPU.

mod cuda;
#[cfg(any(feature = "vulkan", feature = "metal"))]
mod portable;

use std::{any::Any, env, fmt, ops::Range, sync::Arc};

use wavelane_codestream::{Error, Result};

use crate::{records::Kernel, trace::Call};

/// Every device can bind a buffer from a multiple of this many bytes.
pub(crate) const ALIGNMENT: u64 = 256;

/// A programming interface for GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// NVIDIA's driver.
    Cuda,
    /// AMD, Intel and NVIDIA, with the cargo feature `vulkan`.
    Vulkan,
    /// Apple, with the cargo feature `metal`.
    Metal,
}

impl Backend {
    /// All of them, the most preferred first.
    pub const ALL: [Self; 3] = [Self::Cuda, Self::Vulkan, Self::Metal];
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(["CUDA", "Vulkan", "Metal"][*self as usize])
    }
}

/// An opened GPU. Clones share it.
#[derive(Clone)]
pub struct Gpu(pub(crate) Arc<dyn Device>);

impl Gpu {
    /// Opens a back end's first device, or says why it cannot.
    pub fn open(backend: Backend) -> Result<Self> {
        Self::try_open(backend).map_err(|why| Error::Device(format!("{backend}: {why}")))
    }

    /// Opens the NVIDIA device with this number.
    pub fn cuda(index: usize) -> Result<Self> {
        let device = cuda::open(index).map_err(|why| Error::Device(format!("CUDA: {why}")));
        device.map(Self)
    }

    /// With CUDA: the device's number.
    pub fn cuda_index(&self) -> Option<usize> {
        self.as_cuda().map(cuda::Cuda::index)
    }

    fn as_cuda(&self) -> Option<&cuda::Cuda> {
        (&*self.0 as &dyn Any).downcast_ref()
    }

    /// Opens the first back end that has a device, or says why none has.
    ///
    /// `WAVELANE_GPU=cuda|vulkan|metal` allows only that one.
    pub fn first() -> Result<Self> {
        if let Some(name) = env::var_os("WAVELANE_GPU") {
            let named = Backend::ALL
                .into_iter()
                .find(|backend| name.eq_ignore_ascii_case(backend.to_string()));
            return Self::open(named.ok_or_else(|| {
                Error::Device("WAVELANE_GPU must be cuda, vulkan or metal".into())
            })?);
        }
        let mut reasons = Vec::new();
        for backend in Backend::ALL {
            match Self::try_open(backend) {
                Ok(gpu) => return Ok(gpu),
                Err(why) => reasons.push(format!("{backend}: {why}")),
            }
        }
        Err(Error::Device(format!(
            "none can be used ({})",
            reasons.join("; ")
        )))
    }

    /// Each back end's first device, or the reason that it has none.
    pub fn survey() -> impl Iterator<Item = (Backend, Result<Self, String>)> {
        Backend::ALL
            .into_iter()
            .map(|backend| (backend, Self::try_open(backend)))
    }

    fn try_open(backend: Backend) -> Result<Self, String> {
        match backend {
            Backend::Cuda => cuda::open(0),
            #[cfg(feature = "vulkan")]
            Backend::Vulkan => portable::vulkan(),
            #[cfg(feature = "metal")]
            Backend::Metal => portable::metal(),
            #[allow(unreachable_patterns)]
            _ => Err(format!(
                "built without the cargo feature `{}`",
                backend.to_string().to_lowercase()
            )),
        }
        .map(Self)
    }

    /// The name that its driver gives it.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// A buffer in its memory, with any contents.
    pub fn allocate(&self, bytes: u64) -> Result<DeviceBuffer> {
        Ok(DeviceBuffer {
            memory: self.0.clone().allocate(bytes.max(1))?,
            start: 0,
            bytes,
        })
    }

    /// With CUDA: the caller's own memory on this device, such as a tensor's. It is never freed.
    ///
    /// # Safety
    ///
    /// The bytes must stay allocated for as long as the buffer, or work that was given it, lasts.
    #[allow(unsafe_code, reason = "the memory is foreign")]
    pub unsafe fn borrow_cuda(&self, address: u64, bytes: u64) -> Result<DeviceBuffer> {
        let cuda = self.as_cuda().ok_or_else(not_cuda)?;
        Ok(DeviceBuffer {
            memory: Box::new(cuda.borrow(address, bytes)?),
            start: address % ALIGNMENT,
            bytes,
        })
    }

    /// A buffer in its memory, with a copy of `bytes`.
    pub fn upload(&self, bytes: &[u8]) -> Result<DeviceBuffer> {
        let buffer = self.allocate(bytes.len() as u64)?;
        if !bytes.is_empty() {
            buffer.memory.fill(bytes)?;
        }
        Ok(buffer)
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Gpu").field(&self.name()).finish()
    }
}

/// A CUDA stream of the caller's.
#[derive(Clone, Copy, Debug)]
pub struct Stream(usize);

impl Stream {
    /// The stream with this `CUstream` or `cudaStream_t`. 0 and 1 are the legacy default stream.
    ///
    /// # Safety
    ///
    /// It must be a live stream of the device's primary context whenever it is used.
    #[allow(unsafe_code, reason = "the stream is foreign")]
    pub unsafe fn from_cuda(handle: usize) -> Self {
        Self(handle)
    }
}

fn not_cuda() -> Error {
    Error::Request("only the CUDA back end takes the caller's memory or stream".into())
}

/// Memory on a GPU.
pub struct DeviceBuffer {
    memory: Box<dyn Memory>,
    /// Where its bytes start in `memory`, which is aligned.
    pub(crate) start: u64,
    bytes: u64,
}

impl DeviceBuffer {
    /// Its size in bytes.
    pub fn len(&self) -> u64 {
        self.bytes
    }

    /// Whether it has no bytes.
    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    /// Copies its bytes from `offset` on to the host.
    pub fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        if offset.saturating_add(out.len() as u64) > self.bytes {
            return Err(Error::Request(format!(
                "the device buffer has only {} bytes",
                self.bytes
            )));
        }
        if out.is_empty() {
            Ok(())
        } else {
            self.memory.read(self.start + offset, out)
        }
    }

    /// With CUDA: its address in the device's primary context, which the CUDA runtime uses too.
    pub fn cuda_address(&self) -> Option<u64> {
        self.memory::<cuda::Allocation>()
            .ok()
            .map(|memory| memory.address() + self.start)
    }

    fn memory<T: Memory>(&self) -> Result<&T> {
        let memory: &dyn Any = &*self.memory;
        memory
            .downcast_ref()
            .ok_or_else(|| Error::Device("the buffer belongs to another back end".into()))
    }
}

pub(crate) trait Device: Any + Send + Sync {
    fn name(&self) -> &str;
    /// How much of its memory to use, unless the caller says.
    fn memory_budget(&self) -> Result<u64>;
    fn largest_buffer(&self) -> u64;
    /// Whether its threads run in subgroups of at least 32.
    fn has_wide_subgroups(&self) -> bool;
    fn queue(self: Arc<Self>) -> Result<Box<dyn Queue>>;
    fn allocate(self: Arc<Self>, bytes: u64) -> Result<Box<dyn Memory>>;
    /// Runs traced kernels, whose last buffer is written. It waits for them unless there is a stream.
    fn run(&self, calls: &[Call], buffers: &[Binding], stream: Option<Stream>) -> Result<()>;
}

/// The bytes of a buffer's memory that a kernel sees. Their start is aligned.
pub(crate) struct Binding<'a> {
    buffer: &'a DeviceBuffer,
    bytes: Range<u64>,
}

impl<'a> Binding<'a> {
    /// For some bytes of a buffer. Also gives their place in the binding.
    pub fn new(buffer: &'a DeviceBuffer, offset: u64, length: u64) -> (Self, u32) {
        let (start, skipped) = (buffer.start + offset, (buffer.start + offset) % ALIGNMENT);
        let bytes = start - skipped..start + length;
        (Self { buffer, bytes }, skipped as u32)
    }

    /// For a buffer of our own.
    pub fn whole(buffer: &'a DeviceBuffer) -> Self {
        Self::new(buffer, 0, buffer.len()).0
    }
}

pub(crate) trait Memory: Any + Send + Sync {
    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()>;
    /// `bytes` are as many as it was allocated for.
    fn fill(&self, bytes: &[u8]) -> Result<()>;
}

/// Runs one wave at a time, and owns the memory for it.
pub(crate) trait Queue: Send {
    /// Makes later waves wait for the work that a stream has now.
    fn follow(&mut self, _: Stream) -> Result<()> {
        Err(not_cuda())
    }
    /// Host memory for the next wave's `input`.
    fn staging(&mut self, words: usize) -> Result<&mut [u32]>;
    /// Starts the upload, the launches and the download. With a `buffer`, `out` is part of that.
    fn submit(&mut self, commands: &Commands, buffer: Option<&DeviceBuffer>) -> Result<()>;
    /// Waits for the wave. Gives the blocks' statuses, and `out` if it was downloaded.
    fn wait(&mut self) -> Result<(&[u32], &[u8])>;
}

/// What a queue does for a wave.
pub(crate) struct Commands {
    pub input_words: usize,
    pub work_words: usize,
    /// The words at the start of `work`, which are downloaded.
    pub statuses: usize,
    /// Its start is a multiple of [`ALIGNMENT`].
    pub out: Range<u64>,
    /// The size of `samples`, where components wait for the pixel kernels.
    pub sample_bytes: usize,
    pub launches: Vec<Launch>,
    /// The pixel kernels, which come last. Their buffers are `input`, `samples` and `out`.
    pub renders: Vec<Call>,
    /// Whether any classic block has a team.
    #[cfg_attr(
        not(any(feature = "vulkan", feature = "metal")),
        expect(dead_code, reason = "the PTX has both ways")
    )]
    pub teams: bool,
}

pub(crate) struct Launch {
    pub kernel: Kernel,
    pub table: u32,
    pub count: u32,
    pub groups: u32,
    /// Whether `samples` takes the place of `out`.
    pub makes_samples: bool,
}
