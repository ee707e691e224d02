//! Times decoding from bytes in host memory to planar samples in a GPU's memory, parsing included.
//!
//! `gpu_speed FILE...` prints, for each file and then for all together: the median time for one
//! image, the images a second in batches of growing size, and the same on the CPU's threads.

use std::{env, error::Error, fs, num::NonZeroUsize, time::Instant};

use rayon::{ThreadPoolBuilder, prelude::*};
use wavelane::{
    Buffer, DecodeOptions, Decoder, DecoderOptions, Device, Gpu, GpuDecoder, GpuOptions, Image,
    Threads,
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// No batch has more bytes of samples than this.
const MOST_BYTES: u64 = 6 << 30;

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
        for threads in [1, 2, 4, 8, 16] {
            print!(" {threads}:{:.0}", cpu_rate(files, threads, &options)?);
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

/// Each thread decodes whole images into buffers of its own.
fn cpu_rate(files: &[Vec<u8>], threads: usize, options: &DecodeOptions) -> Result<f64> {
    let rates = ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()?
        .broadcast(|_| {
            let threads = Threads::Count(NonZeroUsize::MIN);
            let mut decoder = Decoder::new(DecoderOptions {
                threads,
                device: Device::Cpu,
                isa: None,
            })?;
            let mut memory: Vec<Vec<u8>> = Vec::new();
            let mut decode_all = || {
                files.iter().try_for_each(|file| {
                    let image = Image::from_bytes(file)?;
                    let planes = image.layout(options)?.planes;
                    memory.resize(memory.len().max(planes.len()), Vec::new());
                    let buffers = planes.iter().zip(&mut memory).map(|(plane, bytes)| {
                        bytes.resize(bytes.len().max(plane.bytes() as usize), 0);
                        Buffer {
                            bytes,
                            stride: plane.row_bytes() as usize,
                        }
                    });
                    decoder
                        .decode_into(&image, options, &mut buffers.collect::<Vec<_>>())
                        .map(drop)
                })
            };
            decode_all()?;
            let (start, mut count) = (Instant::now(), 0);
            while start.elapsed().as_secs_f64() < 0.2 {
                decode_all()?;
                count += files.len();
            }
            Ok(count as f64 / start.elapsed().as_secs_f64())
        });
    Ok(rates.into_iter().sum::<wavelane::Result<f64>>()?)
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
