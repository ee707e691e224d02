//! Vulkan and Metal, through CubeCL's runtime, which compiles each kernel when it is first needed.

use std::{mem::take, sync::Arc};

use cubecl::{bytes::Bytes, prelude::*, server::Handle};
use wavelane_codestream::{Error, Result, grow};

use super::{Binding, Commands, Device, DeviceBuffer, Memory, Queue, Stream, not_cuda};
use crate::{
    kernels::{Program, TracedProgram},
    records::{Kernel, LANES},
    trace::Call,
};

/// These interfaces do not say how much memory is free.
const MEMORY_BUDGET: u64 = 3 << 29;
/// The most workgroups in one dimension that every device allows.
const MOST_GROUPS: u32 = 65535;

#[cfg(feature = "vulkan")]
pub fn vulkan() -> Result<Arc<dyn Device>, String> {
    use cubecl::device::WgpuDeviceKind::{Cpu, DiscreteGpu, IntegratedGpu, VirtualGpu};
    let mut devices = [DiscreteGpu(0), IntegratedGpu(0), VirtualGpu(0), Cpu]
        .into_iter()
        .flat_map(cubecl::Device::vulkan);
    open(devices.next().ok_or("no driver or no device")?)
}

#[cfg(feature = "metal")]
pub fn metal() -> Result<Arc<dyn Device>, String> {
    open(cubecl::Device::metal(Default::default()).map_err(|error| error.to_string())?)
}

fn open(device: cubecl::Device) -> Result<Arc<dyn Device>, String> {
    let client = device.client();
    let properties = client.properties();
    let types = [u8::elem_type_native(), u64::elem_type_native()];
    if !types.into_iter().all(|it| properties.supports_type(it)) {
        return Err(format!(
            "{} lacks 8-bit or 64-bit integers",
            properties.identity.name
        ));
    }
    Ok(Arc::new(Portable(client)))
}

fn failed(error: impl ToString) -> Error {
    Error::Device(error.to_string())
}

struct Portable(Client);

impl Device for Portable {
    fn name(&self) -> &str {
        &self.0.properties().identity.name
    }

    fn memory_budget(&self) -> Result<u64> {
        Ok(MEMORY_BUDGET)
    }

    fn largest_buffer(&self) -> u64 {
        self.0.properties().memory.max_page_size
    }

    fn has_wide_subgroups(&self) -> bool {
        self.0.properties().hardware.plane_size_min >= LANES
    }

    fn queue(self: Arc<Self>) -> Result<Box<dyn Queue>> {
        Ok(Box::new(Pending {
            device: self,
            input: Vec::new(),
            results: Vec::new(),
            statuses: Vec::new(),
            out: None,
        }))
    }

    fn allocate(self: Arc<Self>, bytes: u64) -> Result<Box<dyn Memory>> {
        if bytes > self.largest_buffer() {
            return Err(failed(format!(
                "a buffer can have at most {} bytes",
                self.largest_buffer()
            )));
        }
        Ok(Box::new(Allocation {
            handle: self.0.empty(bytes.next_multiple_of(4) as usize),
            device: self,
        }))
    }

    fn run(&self, calls: &[Call], buffers: &[Binding], stream: Option<Stream>) -> Result<()> {
        if stream.is_some() {
            return Err(not_cuda());
        }
        let handles = buffers.iter().map(|Binding { buffer, bytes }| {
            Ok(part_of(
                &buffer.memory::<Allocation>()?.handle,
                bytes.start,
                bytes.end,
            ))
        });
        let handles = handles.collect::<Result<Vec<_>>>()?;
        calls.iter().for_each(|call| self.launch(call, &handles));
        // Reading waits for the kernels, and says if they failed.
        let written = part_of(&handles[handles.len() - 1], 0, 4);
        self.0.read_one(written).map(drop).map_err(failed)
    }
}

impl Portable {
    fn launch(&self, call: &Call, buffers: &[Handle]) {
        let program = TracedProgram {
            code: call.code.clone(),
            properties: self.0.properties_shared(),
        };
        let mut launcher = KernelLauncher::new(TracedProgram::settings());
        for (index, handle) in buffers[..call.code.buffers].iter().enumerate() {
            bind(&mut launcher, handle, program.element_bytes(index));
        }
        for &scalar in [0].iter().chain(&call.arguments) {
            launcher.register_scalar(scalar);
        }
        launcher.launch(grid(call.groups), program, &self.0);
    }
}

/// Adds a buffer of elements of `size` bytes to a launch.
#[allow(unsafe_code, reason = "CubeCL has no safe way to bind a buffer")]
fn bind(launcher: &mut KernelLauncher, handle: &Handle, size: usize) {
    // SAFETY: the length is the buffer's own.
    let argument =
        unsafe { BufferArg::from_raw_parts(handle.clone(), handle.size_in_used() as usize / size) };
    launcher.register_buffer(argument, size);
}

/// At least this many workgroups.
fn grid(groups: u32) -> CubeCount {
    let rows = groups.div_ceil(MOST_GROUPS);
    CubeCount::Static(groups.div_ceil(rows), rows, 1)
}

struct Allocation {
    device: Arc<Portable>,
    handle: Handle,
}

/// Some bytes of a buffer, and the rest of their last word.
fn part_of(handle: &Handle, start: u64, end: u64) -> Handle {
    let spare = handle
        .size_in_used()
        .saturating_sub(end.max(start + 1).next_multiple_of(4));
    handle.clone().offset_start(start).offset_end(spare)
}

impl Memory for Allocation {
    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        let part = part_of(&self.handle, offset / 256 * 256, offset + out.len() as u64);
        let bytes = self.device.0.read_one(part).map_err(failed)?;
        out.copy_from_slice(&bytes[offset as usize % 256..][..out.len()]);
        Ok(())
    }

    fn fill(&self, bytes: &[u8]) -> Result<()> {
        let mut words = bytes.to_vec();
        words.resize(bytes.len().next_multiple_of(4), 0);
        self.device
            .0
            .write(&self.handle, Bytes::from_bytes_vec(words));
        self.device.0.flush().map_err(failed)
    }
}

struct Pending {
    device: Arc<Portable>,
    input: Vec<u32>,
    /// What is still to be read: the statuses, then `out` unless it stays on the device.
    results: Vec<Handle>,
    statuses: Vec<u32>,
    out: Option<Bytes>,
}

impl Queue for Pending {
    fn staging(&mut self, words: usize) -> Result<&mut [u32]> {
        grow(&mut self.input, words)?;
        Ok(&mut self.input[..words])
    }

    fn submit(&mut self, commands: &Commands, buffer: Option<&DeviceBuffer>) -> Result<()> {
        let client = &self.device.0;
        let input = client.create(Bytes::from_elems(take(&mut self.input)));
        let work = client.empty(4 * commands.work_words);
        let out = match buffer {
            Some(buffer) => part_of(
                &buffer.memory::<Allocation>()?.handle,
                commands.out.start,
                commands.out.end,
            ),
            None => client.empty(commands.out.end.max(4) as usize),
        };
        let samples = client.empty(commands.sample_bytes.max(4));
        for launch in &commands.launches {
            let out = if launch.makes_samples { &samples } else { &out };
            let program = Program {
                kernel: launch.kernel,
                native: self.device.has_wide_subgroups(),
                teams: commands.teams && launch.kernel == Kernel::Classic,
                properties: client.properties_shared(),
            };
            let mut launcher = KernelLauncher::new(program.settings());
            for (handle, size) in [(&input, 4), (&work, 4), (out, 1)] {
                bind(&mut launcher, handle, size);
            }
            launcher.register_scalar(launch.table);
            launcher.register_scalar(launch.count);
            launcher.launch(grid(launch.groups), program, client);
        }
        let buffers = [input, samples, out.clone()];
        commands
            .renders
            .iter()
            .for_each(|call| self.device.launch(call, &buffers));
        self.results = vec![part_of(&work, 0, 4 * commands.statuses as u64)];
        self.results.extend(buffer.is_none().then_some(out));
        client.flush().map_err(failed)
    }

    fn wait(&mut self) -> Result<(&[u32], &[u8])> {
        if !self.results.is_empty() {
            let mut results = self
                .device
                .0
                .read(take(&mut self.results))
                .map_err(failed)?
                .into_iter();
            self.statuses =
                bytemuck::pod_collect_to_vec(&results.next().expect("one for each handle"));
            self.out = results.next();
        }
        Ok((&self.statuses, self.out.as_deref().unwrap_or_default()))
    }
}
