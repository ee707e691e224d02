//! `wavelane convert`.

use std::{error::Error, io, slice};

use wavelane::{
    ConvertOptions, DeviceBytes, DeviceConverter, Gpu, Layout, Rows, Video,
    pixel::{Converter, Model, Profile},
};

use crate::{
    args::{self, Device, Shared},
    console::Console,
    failure::{Failure, Result},
    input::Input,
    interrupt,
    output::Outputs,
    read::{self, Given, Picture},
    write::{FileType, Writer},
};

/// The bytes of both formats that each thread works on at a time.
const STRIP_BYTES: u64 = 1 << 20;

pub fn run(args: &args::Convert, shared: &Shared, console: &mut Console) -> Result<()> {
    let mut file_type = FileType::of(&args.output)?;
    let options = args.conversion.options(Some(args.format))?;
    let input = Input(args.input.clone());
    let given = Given {
        format: args.from,
        size: args.size,
        memory_limit: shared.memory_limit,
    };
    let mut picture = read::open(&input, given).map_err(|error| Failure::of(&input, error))?;
    let mut warnings = std::mem::take(&mut picture.warnings);
    warnings.extend(picture.doubt.take().map(|doubt| doubt + " (see --from)"));

    let asked = args.conversion.video();
    let video = Video {
        range: picture
            .range
            .filter(|_| picture.format.model == Model::Video)
            .unwrap_or(asked.range),
        siting: picture.siting.unwrap_or(asked.siting),
        ..asked
    };
    warnings.extend(args.conversion.overruled(video));
    let options = ConvertOptions {
        video: Some(video),
        ..options
    };
    let profile = picture.metadata.icc.take().map(Profile::new);
    let converter =
        Converter::with_profile(picture.format, profile.as_ref(), args.format, &options)
            .map_err(|error| Failure::of(&input, error))?;
    warnings.extend(converter.warning().map(String::from));

    let layout = Layout {
        metadata: picture.metadata.clone(),
        ..Layout::of(args.format, Some(video), picture.width, picture.height)
    };
    match &mut file_type {
        FileType::Y4m(timing) => *timing = picture.timing,
        FileType::Raw => {}
        _ if picture.frames == 1 => {}
        _ => {
            return Err(Failure::of(
                &input,
                format!("it has {} frames; write .y4m or .raw", picture.frames),
            ));
        }
    }
    file_type
        .check(&layout)
        .map_err(|refusal| Failure::of(&input, refusal))?;
    let outputs = Outputs::new(slice::from_ref(&input), shared.force, false);
    for path in file_type.paths(&args.output, &layout) {
        outputs
            .check(&path)
            .map_err(|error| Failure::on_output(&path, error))?;
    }

    shared.start_threads()?;
    // The bus is slower than the CPU's conversion, so only a GPU that is asked for is used.
    let converter = match shared.device {
        Device::Gpu => Gpu::first()
            .and_then(|gpu| Ok(Engine::Gpu(DeviceConverter::new(&gpu, converter)?, gpu)))
            .map_err(|error| Failure::File(error.to_string()))?,
        _ => Engine::Cpu(converter),
    };
    let on_input = |error| Failure::of(&input, error);
    let on_output = |error| Failure::on_output(&args.output, error);
    let mut strip = Strip::new(&picture, args, shared).map_err(on_input)?;
    let mut writer = file_type
        .create(&args.output, &layout, &outputs, &mut warnings)
        .map_err(on_output)?;
    let bar = console.start_bar(1);
    for frame in 0..picture.frames {
        for y in (0..picture.height).step_by(strip.rows as usize) {
            if interrupt::requested() {
                return Err(on_output(io::ErrorKind::Interrupted.into()));
            }
            let rows = strip.rows.min(picture.height - y);
            strip.read(&mut picture, rows).map_err(on_input)?;
            strip
                .convert(&picture, &converter, rows)
                .map_err(|error| Failure::of(&input, error))?;
            strip
                .write(picture.width, (y, rows), &mut *writer)
                .map_err(on_output)?;
            if let Some(bar) = &bar {
                bar.set(
                    (frame as f64 + f64::from(y + rows) / f64::from(picture.height))
                        / picture.frames as f64,
                );
            }
        }
    }
    writer.finish().map_err(on_output)?;
    if !warnings.is_empty() {
        console.warn(&input, &warnings.join("; "));
    }
    Ok(())
}

enum Engine {
    Cpu(Converter),
    Gpu(DeviceConverter, Gpu),
}

/// An even number of rows, before and after.
struct Strip {
    rows: u32,
    to: wavelane::Format,
    before: Vec<u8>,
    after: Vec<u8>,
}

impl Strip {
    fn new(picture: &Picture, args: &args::Convert, shared: &Shared) -> io::Result<Self> {
        let bytes =
            |rows| [picture.format, args.format].map(|format| format.bytes(picture.width, rows));
        let budget =
            (STRIP_BYTES * rayon::current_num_threads() as u64).min(shared.memory_limit / 4);
        let pairs = (budget / bytes(2).iter().sum::<u64>()).clamp(1, 1 << 20) as u32;
        let mut strip = Self {
            rows: 2 * pairs,
            to: args.format,
            before: Vec::new(),
            after: Vec::new(),
        };
        let [before, after] = bytes(strip.rows.min(picture.height));
        read::allocate(&mut strip.before, before, shared.memory_limit / 2)?;
        read::allocate(&mut strip.after, after, shared.memory_limit / 2)?;
        Ok(strip)
    }

    fn read(&mut self, picture: &mut Picture, rows: u32) -> io::Result<()> {
        let bytes = &mut self.before[..picture.format.bytes(picture.width, rows) as usize];
        let planes = picture
            .format
            .planes_mut(bytes, picture.width, rows)
            .map_err(io::Error::other)?;
        picture.reader.read(&mut Vec::from_iter(
            planes.into_iter().map(|plane| plane.bytes),
        ))
    }

    fn convert(
        &mut self,
        picture: &Picture,
        engine: &Engine,
        rows: u32,
    ) -> std::result::Result<(), Box<dyn Error>> {
        let (from, to, width) = (picture.format, self.to, picture.width);
        let before = &self.before[..from.bytes(width, rows) as usize];
        let after = &mut self.after[..to.bytes(width, rows) as usize];
        match engine {
            Engine::Cpu(converter) => converter.run_parallel(
                &from.planes(before, width, rows)?,
                &mut to.planes_mut(after, width, rows)?,
            )?,
            Engine::Gpu(converter, gpu) => {
                let (input, output) = (gpu.upload(before)?, gpu.allocate(after.len() as u64)?);
                let planes = |buffer, format| DeviceBytes::from(buffer).planes(format, width, rows);
                converter.run(&planes(&input, from), &planes(&output, to), None)?;
                output.read(0, after)?;
            }
        }
        Ok(())
    }

    fn write(&self, width: u32, (y, rows): (u32, u32), writer: &mut dyn Writer) -> io::Result<()> {
        let after = &self.after[..self.to.bytes(width, rows) as usize];
        let after = self
            .to
            .planes(after, width, rows)
            .map_err(io::Error::other)?;
        for (plane, (rows, shape)) in after.iter().zip(self.to.shapes()).enumerate() {
            let y = y / u32::from(shape.step.1);
            writer.write(Rows {
                plane,
                y,
                count: rows.height,
                bytes: rows.bytes,
            })?;
        }
        Ok(())
    }
}
