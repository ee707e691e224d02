//! `wavelane devices`, and the meaning of `--device`.

use wavelane::{Decoder, DecoderOptions, Gpu, GpuOptions, Isa};

use crate::{
    args::Device,
    failure::{Failure, Result},
    output,
};

pub fn run() -> Result<()> {
    let mut text = format!(
        "CPU     {} threads, {}\n",
        rayon::current_num_threads(),
        Isa::best().name()
    );
    for (backend, gpu) in Gpu::survey() {
        let state = gpu.map_or_else(
            |why| format!("not usable: {why}"),
            |gpu| gpu.name().to_owned(),
        );
        text += &format!("{backend:7} {state}\n");
    }
    output::print(text.as_bytes())
}

/// A decoder on the chosen device, which works in the global thread pool.
pub fn decoder(device: Device) -> Result<Decoder> {
    let device = match device {
        Device::Auto => Ok(wavelane::Device::Auto),
        Device::Cpu => Ok(wavelane::Device::Cpu),
        Device::Gpu => Gpu::first().map(|gpu| wavelane::Device::Gpu(gpu, GpuOptions::default())),
    };
    let decoder = device.and_then(|device| {
        Decoder::new(DecoderOptions {
            device,
            ..DecoderOptions::default()
        })
    });
    decoder.map_err(|error| Failure::File(error.to_string()))
}
