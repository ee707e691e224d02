//! Times decoders in one process, from bytes in memory to packed pixels. `bench/run` drives it.

mod check;
mod formats;
mod math;
mod ours;
mod peers;
mod pixel;
#[cfg(feature = "yuv")]
mod pixel_yuv;
mod timing;

use std::{error::Error, fs, num::NonZeroUsize, path::PathBuf, process::ExitCode};

use pico_args::Arguments;
use wavelane::{Image, Region};

use check::Shape;
use timing::{Clock, Contender, Effort};

const USAGE: &str = "\
wavelane-bench [OPTIONS] FILE...

Prints the least time for one image, header parsing included, with a reused decoder and output.
That is CPU time, or wall-clock time if a thread count is over 1. Decoders take turns.

  --rounds N          Run at least this many rounds [3]
  --seconds S         Run each file for at least this long [0.5]
  --threads N,N...    Thread counts to compare [1]
  --batch N           Decode N copies at once; the peers take them one by one
  --region X,Y,W,H    Decode this region; OpenJPH decodes everything and packs only the region
  --reduce N          Drop N resolutions
  --peers LIBRARY     Also run OpenJPEG and OpenJPH, and compare the pixels;
                      bench/run builds the library as target/bench/libpeers.so
  --math LIBRARY      Time the exact math in place of files; bench/run builds libmathpeers.so
  --pixel LIBRARY     Time pixel conversion in place of files; bench/run builds libpixelpeers.so
  --only WORDS        With --pixel: only the cases that mention these, such as 'nv12 srgb8'
  --formats           Time decoding each file to several pixel formats
  --tsv               Print file, decoder, threads, milliseconds and remark, a decoder a line";

type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

/// The work that every decoder is given.
#[derive(Clone, Copy)]
struct Job<'a> {
    bytes: &'a [u8],
    region: Option<Region>,
    reduce: u8,
    batch: usize,
    /// One plane for each component, in place of interleaved pixels.
    planar: bool,
}

struct Settings {
    job: Job<'static>,
    effort: Effort,
    threads: Vec<NonZeroUsize>,
    peers: Option<peers::Library>,
    tsv: bool,
}

/// One decoder's result on one file.
struct Outcome {
    name: &'static str,
    threads: NonZeroUsize,
    /// Milliseconds for one image, or why the file was refused.
    time: Result<f64, String>,
    /// The largest difference from wavelane's samples, if it is more than rounding explains.
    mismatch: Option<u64>,
}

fn main() -> Result<ExitCode> {
    let mut args = Arguments::from_env();
    let help = args.contains(["-h", "--help"]);
    let settings = Settings::parse(&mut args)?;
    if let Some(library) = args.opt_value_from_str::<_, PathBuf>("--math")? {
        return math::run(&library, settings.effort).map(|()| ExitCode::SUCCESS);
    }
    if let Some(library) = args.opt_value_from_str::<_, PathBuf>("--pixel")? {
        let only: String = args.opt_value_from_str("--only")?.unwrap_or_default();
        return pixel::run(&library, &only, settings.effort).map(|()| ExitCode::SUCCESS);
    }
    let to_formats = args.contains("--formats");
    let files: Vec<PathBuf> = args.finish().into_iter().map(PathBuf::from).collect();
    if help || files.is_empty() {
        println!("{USAGE}");
        return Ok(ExitCode::from(if help { 0 } else { 2 }));
    }
    timing::keep_freed_memory();
    let mut status = ExitCode::SUCCESS;
    for file in files {
        let bytes = fs::read(&file).map_err(|error| format!("{}: {error}", file.display()))?;
        if to_formats {
            formats::run(&bytes, settings.effort)?;
            continue;
        }
        let outcomes = measure(&bytes, &settings)?;
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        print(&name.escape_debug().to_string(), &outcomes, settings.tsv);
        if !is_confirmed(&outcomes) {
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}

impl Settings {
    fn parse(args: &mut Arguments) -> Result<Self> {
        let region = |text: &str| match text.split(',').map(str::parse).collect::<Vec<_>>()[..] {
            [Ok(x), Ok(y), Ok(width), Ok(height)] => Ok(Region {
                x,
                y,
                width,
                height,
            }),
            _ => Err("expected X,Y,W,H"),
        };
        let counts = |text: &str| {
            text.split(',')
                .map(str::parse)
                .collect::<Result<Vec<_>, _>>()
        };
        let peers: Option<PathBuf> = args.opt_value_from_str("--peers")?;
        Ok(Self {
            job: Job {
                bytes: &[],
                region: args.opt_value_from_fn("--region", region)?,
                reduce: args.opt_value_from_str("--reduce")?.unwrap_or(0),
                batch: args
                    .opt_value_from_str("--batch")?
                    .map_or(1, NonZeroUsize::get),
                planar: false,
            },
            effort: Effort {
                rounds: args
                    .opt_value_from_str("--rounds")?
                    .map_or(3, NonZeroUsize::get),
                seconds: args.opt_value_from_str("--seconds")?.unwrap_or(0.5),
            },
            threads: args
                .opt_value_from_fn("--threads", counts)?
                .unwrap_or(vec![NonZeroUsize::MIN]),
            peers: peers.as_deref().map(peers::Library::open).transpose()?,
            tsv: args.contains("--tsv"),
        })
    }
}

/// Gives wavelane's outcomes first.
fn measure(bytes: &[u8], settings: &Settings) -> Result<Vec<Outcome>> {
    let image = Image::from_bytes(bytes).ok();
    let planar = image
        .as_ref()
        .is_some_and(|image| ours::needs_planes(&image.info()));
    let job = Job {
        bytes,
        planar,
        ..settings.job
    };
    let shape = image.and_then(|image| Shape::of(&image, &ours::options(job)).ok());

    let mut contenders: Vec<Contender> = Vec::new();
    for &threads in &settings.threads {
        contenders.push(ours::contender(job, threads)?);
    }
    if let Some(library) = &settings.peers {
        contenders.extend(library.contenders(job, &settings.threads));
    }
    let threaded = settings.threads.iter().any(|threads| threads.get() > 1);
    let clock = if threaded { Clock::Wall } else { Clock::Cpu };
    let times = timing::race(&mut contenders, clock, settings.effort);

    let shape = shape.filter(|_| times[0].is_ok());
    let reference = contenders[0].decoder.pixels();
    let outcomes = contenders.iter().zip(times).map(|(contender, time)| {
        let (name, threads) = (contender.name, contender.threads);
        let mismatch = shape.as_ref().filter(|_| time.is_ok()).and_then(|shape| {
            shape.mismatch(&reference, &contender.decoder.pixels(), name == ours::NAME)
        });
        let time = time.map(|seconds| seconds * 1e3 / job.batch as f64);
        Outcome {
            name,
            threads,
            time,
            mismatch,
        }
    });
    Ok(outcomes.collect())
}

/// Whether wavelane agrees with itself, and with one of the peers if any took the file.
fn is_confirmed(outcomes: &[Outcome]) -> bool {
    let decoded = outcomes.iter().filter(|outcome| outcome.time.is_ok());
    let (own, peers): (Vec<_>, Vec<_>) = decoded.partition(|outcome| outcome.name == ours::NAME);
    let agrees = |outcome: &&Outcome| outcome.mismatch.is_none();
    own.iter().all(agrees) && (peers.is_empty() || peers.iter().any(agrees))
}

fn print(file: &str, outcomes: &[Outcome], tsv: bool) {
    let mut line = format!("{file:<30}");
    for (
        index,
        Outcome {
            name,
            threads,
            time,
            mismatch,
        },
    ) in outcomes.iter().enumerate()
    {
        let remark = match (time, mismatch) {
            (Err(why), _) if *name == ours::NAME && !tsv => format!("refused: {why}"),
            (Err(_), _) => "refused".into(),
            (_, Some(peak)) => format!("differs by {peak}"),
            _ => String::new(),
        };
        if tsv {
            let time = time.as_ref().map(f64::to_string).unwrap_or_default();
            println!("{file}\t{name}\t{threads}\t{time}\t{remark}");
            continue;
        }
        line += &format!(" | {name}");
        if threads.get() > 1 {
            line += &format!(", {threads} threads");
        }
        if let Ok(time) = time {
            line += &format!(" {time:9.3} ms");
            if let (Ok(first), 1..) = (&outcomes[0].time, index) {
                let ratio = if *name == ours::NAME {
                    first / time
                } else {
                    time / first
                };
                line += &format!(" {ratio:5.2}x");
            }
        }
        line += format!(" {remark}").trim_end();
    }
    if !tsv {
        println!("{line}");
    }
}
