//! NVIDIA's driver, loaded at run time, with the embedded PTX.

#![allow(unsafe_code, reason = "the driver's interface is C")]

use std::{
    collections::HashMap,
    ffi::c_void,
    ptr::{self, NonNull},
    slice,
    sync::{Arc, Mutex, OnceLock},
};

use cudarc::{
    driver::{CudaContext, CudaFunction, CudaStream, DriverError, result, sys},
    nvrtc::Ptx,
};
use wavelane_codestream::{Error, Result};

use super::{ALIGNMENT, Binding, Commands, Device, DeviceBuffer, Memory, Queue, Stream};
use crate::{
    records::Kernel,
    trace::{self, Call, ptx},
};

/// What the PTX was compiled for, and the driver that can read it.
const LEAST_CAPABILITY: (i32, i32) = (7, 5);
const LEAST_DRIVER: i32 = 12080;

macro_rules! embedded {
    ($($name:literal)*) => {
        [$(($name, include_str!(concat!("../../ptx/", $name, ".ptx")))),*]
    };
}

static PTX: [(&str, &str); Kernel::ALL.len()] = embedded!(
    "classic" "assemble" "ht_codes" "ht_magnitudes" "ht_refine"
    "synthesis_f32" "synthesis_f32x3" "synthesis_i32" "synthesis_i32x3" "synthesis_i64" "synthesis_i64x3"
);

fn describe(error: DriverError) -> String {
    error.error_string().map_or_else(
        |_| format!("{:?}", error.0),
        |text| text.to_string_lossy().into_owned(),
    )
}

fn failed(error: DriverError) -> Error {
    Error::Device(describe(error))
}

pub struct Cuda {
    context: Arc<CudaContext>,
    name: String,
    /// Each is compiled for the device when it is first needed. The driver caches the result on disk.
    functions: [OnceLock<CudaFunction>; PTX.len()],
    traced: Mutex<HashMap<u64, CudaFunction>>,
}

pub fn open(index: usize) -> Result<Arc<dyn Device>, String> {
    // SAFETY: this only loads the driver's library, whose initialisers are sound.
    if !unsafe { sys::is_culib_present() } {
        return Err("no NVIDIA driver is installed".into());
    }
    let mut version = 0;
    // SAFETY: it writes one integer.
    unsafe { sys::cuDriverGetVersion(&mut version) }
        .result()
        .map_err(describe)?;
    if version < LEAST_DRIVER {
        return Err(format!(
            "the driver has CUDA {}.{}, and 12.8 is needed",
            version / 1000,
            version % 1000 / 10
        ));
    }
    let context = CudaContext::new(index).map_err(describe)?;
    let name = context.name().map_err(describe)?;
    if context.compute_capability().map_err(describe)? < LEAST_CAPABILITY {
        return Err(format!("{name} is older than compute capability 7.5"));
    }
    Ok(Arc::new(Cuda {
        context,
        name,
        functions: Default::default(),
        traced: Mutex::default(),
    }))
}

impl Cuda {
    pub fn index(&self) -> usize {
        self.context.ordinal()
    }

    /// The caller's memory, from the aligned address at or before its own.
    pub fn borrow(&self, address: u64, bytes: u64) -> Result<Allocation> {
        self.context.bind_to_thread().map_err(failed)?;
        let is_here = |address| {
            let (mut index, what) = (
                -1,
                sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            );
            // SAFETY: it writes one integer, and takes any address.
            let known =
                unsafe { sys::cuPointerGetAttribute((&raw mut index).cast(), what, address) };
            known.result().is_ok() && index == self.index() as i32
        };
        if bytes > 0 && !(is_here(address) && is_here(address.saturating_add(bytes - 1))) {
            return Err(Error::Request(format!(
                "the {bytes} bytes at {address:#x} are not in the memory of CUDA device {}",
                self.index()
            )));
        }
        Ok(Allocation {
            context: self.context.clone(),
            address: address - address % ALIGNMENT,
            bytes: (address % ALIGNMENT + bytes) as usize,
            is_ours: false,
        })
    }

    /// The address of a buffer's memory, if that is on this device.
    fn address_of(&self, buffer: &DeviceBuffer) -> Result<u64> {
        match buffer.memory::<Allocation>()? {
            memory if memory.context.ordinal() == self.index() => Ok(memory.address),
            _ => Err(Error::Request("the buffer is on another device".into())),
        }
    }

    fn function(&self, name: &str) -> Result<&CudaFunction, DriverError> {
        let index = PTX
            .iter()
            .position(|entry| entry.0 == name)
            .expect("each kernel is embedded");
        if let Some(function) = self.functions[index].get() {
            return Ok(function);
        }
        let function = self.compile(PTX[index].1, name)?;
        Ok(self.functions[index].get_or_init(|| function))
    }

    fn compile(&self, ptx: &str, name: &str) -> Result<CudaFunction, DriverError> {
        self.context
            .load_module(Ptx::from_src(ptx))?
            .load_function(name)
    }

    /// Queues a traced kernel. The context must be bound, and the stream alive.
    fn launch(
        &self,
        call: &Call,
        buffers: &[u64],
        stream: sys::CUstream,
    ) -> Result<(), DriverError> {
        let traced = || self.traced.lock().expect("nothing panics under the lock");
        let known = traced().get(&call.code.hash).map(CudaFunction::cu_function);
        let function = match known {
            Some(function) => function,
            None => {
                let function = self.compile(&ptx::write(&call.code), ptx::ENTRY)?;
                traced()
                    .entry(call.code.hash)
                    .or_insert(function)
                    .cu_function()
            }
        };
        let buffers = buffers[..call.code.buffers].iter().map(pointer);
        let mut pointers = Vec::from_iter(buffers.chain(call.arguments.iter().map(pointer)));
        let (groups, threads) = ((call.groups, 1, 1), (trace::THREADS, 1, 1));
        // SAFETY: the kernel takes these arguments. The host has checked its planes, and it limits
        // any index that comes from a sample.
        unsafe { result::launch_kernel(function, groups, threads, 0, stream, &mut pointers) }
    }
}

impl Device for Cuda {
    fn name(&self) -> &str {
        &self.name
    }

    fn memory_budget(&self) -> Result<u64> {
        Ok(self.context.mem_get_info().map_err(failed)?.0 as u64 / 2)
    }

    fn largest_buffer(&self) -> u64 {
        u64::MAX
    }

    fn has_wide_subgroups(&self) -> bool {
        true
    }

    fn queue(self: Arc<Self>) -> Result<Box<dyn Queue>> {
        Ok(Box::new(OwnStream {
            stream: self.context.new_stream().map_err(failed)?,
            memory: None,
            upload: Pinned::new(&self.context),
            download: Pinned::new(&self.context),
            downloaded: (0, 0),
            cuda: self,
        }))
    }

    fn allocate(self: Arc<Self>, bytes: u64) -> Result<Box<dyn Memory>> {
        Ok(Box::new(
            Allocation::new(&self.context, bytes as usize).map_err(failed)?,
        ))
    }

    fn run(&self, calls: &[Call], buffers: &[Binding], stream: Option<Stream>) -> Result<()> {
        let addresses = buffers
            .iter()
            .map(|it| Ok(self.address_of(it.buffer)? + it.bytes.start));
        let addresses = addresses.collect::<Result<Vec<_>>>()?;
        let own = self.context.default_stream();
        self.context.bind_to_thread().map_err(failed)?;
        for call in calls {
            let stream = stream.map_or(own.cu_stream(), |stream| stream.0 as _);
            self.launch(call, &addresses, stream).map_err(failed)?;
        }
        match stream {
            Some(_) => Ok(()),
            None => own.synchronize().map_err(failed),
        }
    }
}

/// Device memory.
pub struct Allocation {
    context: Arc<CudaContext>,
    address: u64,
    bytes: usize,
    is_ours: bool,
}

impl Allocation {
    fn new(context: &Arc<CudaContext>, bytes: usize) -> Result<Self, DriverError> {
        context.bind_to_thread()?;
        // SAFETY: the host reads this memory only as bytes, for which any contents will do.
        let address = unsafe { result::malloc_sync(bytes) }?;
        Ok(Self {
            context: context.clone(),
            address,
            bytes,
            is_ours: true,
        })
    }

    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Memory for Allocation {
    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        self.context.bind_to_thread().map_err(failed)?;
        // SAFETY: the caller has checked the range, and the copy ends before this returns.
        unsafe { result::memcpy_dtoh_sync(out, self.address + offset) }.map_err(failed)
    }

    fn fill(&self, bytes: &[u8]) -> Result<()> {
        self.context.bind_to_thread().map_err(failed)?;
        // SAFETY: the allocation has that size, and the driver is done with `bytes` when this returns.
        unsafe { result::memcpy_htod_sync(self.address, &bytes[..self.bytes]) }.map_err(failed)?;
        self.context.default_stream().synchronize().map_err(failed)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if !self.is_ours {
            return;
        }
        // SAFETY: the address is ours, and the driver waits for work that uses it.
        // This fails only on a lost device, whose memory is gone anyway.
        let _ = self
            .context
            .bind_to_thread()
            .and_then(|()| unsafe { result::free_sync(self.address) });
    }
}

/// Host memory that the device can copy at the full speed of the bus. It only grows.
struct Pinned {
    context: Arc<CudaContext>,
    start: NonNull<u32>,
    words: usize,
}

// SAFETY: it owns its memory, as a vector does.
unsafe impl Send for Pinned {}

impl Pinned {
    fn new(context: &Arc<CudaContext>) -> Self {
        Self {
            context: context.clone(),
            start: NonNull::dangling(),
            words: 0,
        }
    }

    /// The first `words` words. No copy may be under way.
    fn get(&mut self, words: usize) -> Result<&mut [u32], DriverError> {
        if words > self.words {
            *self = Self::new(&self.context);
            let words = with_room(words);
            self.context.bind_to_thread()?;
            // SAFETY: the driver maps fresh pages, which the system has filled with zeros.
            let start = unsafe { result::malloc_host(4 * words, 0) }?;
            self.start = NonNull::new(start.cast())
                .ok_or(DriverError(sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY))?;
            self.words = words;
        }
        // SAFETY: it owns that many aligned words.
        Ok(unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), words) })
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        if self.words > 0 {
            // SAFETY: the memory is ours, and its stream has no copy under way.
            let _ = self
                .context
                .bind_to_thread()
                .and_then(|()| unsafe { result::free_host(self.start.as_ptr().cast()) });
        }
    }
}

/// A little more than `size`, so that waves of nearly one size do not each allocate.
fn with_room(size: usize) -> usize {
    size + size / 16
}

struct OwnStream {
    cuda: Arc<Cuda>,
    stream: Arc<CudaStream>,
    /// `input`, `work` and `out`, one after another.
    memory: Option<Allocation>,
    upload: Pinned,
    /// `out` and then the statuses, and the words of each.
    download: Pinned,
    downloaded: (usize, usize),
}

/// A kernel's last argument, as CubeCL lays it out.
#[repr(C)]
struct Arguments {
    table: u32,
    count: u32,
    /// The buffers' lengths in elements, and padding.
    lengths: [u32; 4],
}

impl OwnStream {
    fn enqueue(&mut self, commands: &Commands, buffer: Option<u64>) -> Result<(), DriverError> {
        let (context, stream) = (&self.cuda.context, self.stream.cu_stream());
        context.bind_to_thread()?;
        let out_bytes = (commands.out.end - commands.out.start).max(1) as usize;
        let sample_bytes = commands.sample_bytes.max(1);
        let out_words = if buffer.is_some() {
            0
        } else {
            out_bytes.div_ceil(4)
        };
        let sizes = [
            commands.input_words,
            commands.work_words,
            sample_bytes.div_ceil(4),
            out_words,
        ]
        .map(|words| (4 * words).next_multiple_of(256));
        let total = sizes.iter().sum();
        let memory = match self.memory.take().filter(|memory| memory.bytes >= total) {
            Some(memory) => memory,
            None => Allocation::new(context, with_room(total))?,
        };
        let input = self.memory.insert(memory).address;
        let work = input + sizes[0] as u64;
        let samples = work + sizes[1] as u64;
        let out = buffer.map_or(samples + sizes[2] as u64, |address| {
            address + commands.out.start
        });
        let upload = self.upload.get(commands.input_words)?;
        let (pixels, statuses) = self
            .download
            .get(out_words + commands.statuses)?
            .split_at_mut(out_words);
        self.downloaded = (out_words, commands.statuses);

        // SAFETY: `input` has that size, and nothing touches `upload` before the stream is waited for.
        unsafe { result::memcpy_htod_async(input, upload, stream) }?;
        for launch in &commands.launches {
            let function = self.cuda.function(launch.kernel.name())?.cu_function();
            let (out, out_bytes) = if launch.makes_samples {
                (samples, sample_bytes)
            } else {
                (out, out_bytes)
            };
            let lengths =
                [commands.input_words, commands.work_words, out_bytes, 0].map(|it| it as u32);
            let arguments = Arguments {
                table: launch.table,
                count: launch.count,
                lengths,
            };
            let mut pointers = [
                pointer(&input),
                pointer(&work),
                pointer(&out),
                pointer(&arguments),
            ];
            let (groups, threads) = ((launch.groups, 1, 1), (launch.kernel.threads(), 1, 1));
            // SAFETY: every kernel takes these arguments, and stays within the lengths.
            unsafe { result::launch_kernel(function, groups, threads, 0, stream, &mut pointers) }?;
        }
        for call in &commands.renders {
            self.cuda.launch(call, &[input, samples, out], stream)?;
        }
        for (to, from) in [(statuses, work), (pixels, out)]
            .into_iter()
            .filter(|(to, _)| !to.is_empty())
        {
            // SAFETY: as for the upload.
            unsafe { result::memcpy_dtoh_async(to, from, stream) }?;
        }
        Ok(())
    }
}

fn pointer<T>(argument: &T) -> *mut c_void {
    ptr::from_ref(argument).cast_mut().cast()
}

impl Queue for OwnStream {
    fn follow(&mut self, stream: Stream) -> Result<()> {
        let event = self.cuda.context.new_event(None).map_err(failed)?;
        // SAFETY: whoever made `stream` vouches for it.
        unsafe { result::event::record(event.cu_event(), stream.0 as _) }.map_err(failed)?;
        self.stream.wait(&event).map_err(failed)
    }

    fn staging(&mut self, words: usize) -> Result<&mut [u32]> {
        self.stream.synchronize().map_err(failed)?;
        self.upload.get(words).map_err(failed)
    }

    fn submit(&mut self, commands: &Commands, buffer: Option<&DeviceBuffer>) -> Result<()> {
        let address = buffer.map(|buffer| self.cuda.address_of(buffer));
        self.enqueue(commands, address.transpose()?).map_err(failed)
    }

    fn wait(&mut self) -> Result<(&[u32], &[u8])> {
        self.stream.synchronize().map_err(failed)?;
        let (out_words, statuses) = self.downloaded;
        let (samples, statuses) = self
            .download
            .get(out_words + statuses)
            .map_err(failed)?
            .split_at(out_words);
        Ok((statuses, bytemuck::cast_slice(samples)))
    }
}

impl Drop for OwnStream {
    fn drop(&mut self) {
        // A panic in a sink can leave copies under way.
        let _ = self.stream.synchronize();
    }
}
