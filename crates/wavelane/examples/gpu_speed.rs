//! Times decoding from bytes in host memory to planar samples in a GPU's memory, parsing included.
//!
//! `gpu_speed FILE...` prints, for each file and then for all together: the median time for one
//! image, the images a second in batches of growing size, and the same on the CPU's threads.

use std::{env, error::Error, fs, num::NonZeroUsize, time::Instant};

use rayon::prelude::*;
use wavelane::{
    DecodeOptions, Decoder, DecoderOptions, Device, Gpu, GpuDecoder, GpuOptions, Image, Threads,
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// No batch has more bytes of samples than this.
const MOST_BYTES: u64 = 3 << 30;
const MOST_BYTES_ON_HOST: u64 = 200 << 20;

fn main() -> Result<()> {
    let paths: Vec<String> = env::args().skip(1).collect();
    let files = paths
        .iter()
        .map(fs::read)
        .collect::<std::io::Result<Vec<_>>>()?;
    let start = Instant::now();
    let gpu = Gpu::first()?;
    println!(
        "{}, opened in {:.0} ms",
        gpu.name(),
        start.elapsed().as_secs_f64() * 1e3
    );
    let mut decoder = GpuDecoder::new(&gpu, GpuOptions::default())?;
    let mut buffer = None;
    let options = DecodeOptions {
        components_as_coded: true,
        ..DecodeOptions::default()
    };
    let each = paths
        .iter()
        .map(|path| path.rsplit('/').next().unwrap_or(path))
        .zip(files.chunks(1));
    for (name, files) in each.chain((files.len() > 1).then_some(("all together", &*files))) {
        let mut bytes = 0;
        for image in open(files, files.len())? {
            bytes += image
                .layout(&options)?
                .planes
                .iter()
                .map(|plane| plane.bytes())
                .sum::<u64>();
        }
        let mut on_gpu = |count| {
            let images = open(files, count)?;
            let batch: Vec<_> = images.iter().map(|image| (image, &options)).collect();
            Ok(decoder
                .decode_batch(&batch, &mut buffer)?
                .into_iter()
                .try_for_each(|it| it.map(drop))?)
        };
        print!(
            "{name:30} {:7.3} ms; GPU",
            1e3 * median(15, || on_gpu(files.len()))?
        );
        for copies in [4, 16, 64, 256, 1024, 4096]
            .into_iter()
            .filter(|&copies| copies * bytes <= MOST_BYTES)
        {
            let count = copies as usize * files.len();
            print!(
                " {count}:{:.0}",
                count as f64 / median(5, || on_gpu(count))?
            );
        }
        print!("; CPU");
        for threads in [1, 4, 16] {
            let count =
                (threads as u64 * MOST_BYTES_ON_HOST / 16 / bytes).max(1) as usize * files.len();
            print!(
                " {threads}:{:.0}",
                cpu_rate(files, count, threads, &options)?
            );
        }
        println!();
    }
    Ok(())
}

/// Opens the files in turn, `count` in all.
fn open(files: &[Vec<u8>], count: usize) -> wavelane::Result<Vec<Image<'_>>> {
    let indices = (0..count).into_par_iter().with_min_len(16);
    indices
        .map(|index| Image::from_bytes(&files[index % files.len()]))
        .collect()
}

fn cpu_rate(
    files: &[Vec<u8>],
    count: usize,
    threads: usize,
    options: &DecodeOptions,
) -> Result<f64> {
    let threads = Threads::Count(NonZeroUsize::try_from(threads)?);
    let mut decoder = Decoder::new(DecoderOptions {
        threads,
        device: Device::Cpu,
        isa: None,
    })?;
    let seconds = median(3, || {
        let images = open(files, count)?;
        let pictures = decoder.decode_batch(images.iter().map(|image| (image, options)));
        Ok(pictures.into_iter().try_for_each(|it| it.map(drop))?)
    })?;
    Ok(count as f64 / seconds)
}

/// In seconds, after one run that sizes the buffers.
fn median(runs: usize, mut run: impl FnMut() -> Result<()>) -> Result<f64> {
    run()?;
    let mut times = Vec::new();
    for _ in 0..runs {
        let start = Instant::now();
        run()?;
        times.push(start.elapsed().as_secs_f64());
    }
    times.sort_by(f64::total_cmp);
    Ok(times[runs / 2])
}
