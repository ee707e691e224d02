//! `wavelane encode`.

use std::io;

use wavelane::{
    BlockCoder, ColorSpace, ConvertOptions, EncodeOptions, EncodeReport, Encoder, Input, Layout,
    Pixels, Rate, Video,
    pixel::{Model, Transfer},
};

use crate::{
    args::{self, Shared},
    batch::Files,
    coded::{self, Job, Named, Remarks},
    console::Console,
    failure::{Failure, Result},
    read::{self, Given, Raster},
};

pub fn run(args: &args::Encode, shared: &Shared, console: &mut Console) -> Result<()> {
    Files::check_call(&args.inputs, &args.output, "jp2")?;
    let named = Named::of(&args.output)?;
    let coder = match args.ht || named.needs_ht {
        true => BlockCoder::Ht,
        false => BlockCoder::Classic,
    };
    let mut options = args.options(coder)?;
    options.container = named.container.unwrap_or(options.container);
    options.check().map_err(Failure::wrong_call)?;
    named.check(&args.output, coder, console);
    let files = Files::new(&args.inputs, &read::PICTURES, &args.output, console)?;
    coded::run(&files, shared, console, |job| encode(job, args, &options))
}

fn encode(job: &Job, args: &args::Encode, options: &EncodeOptions) -> Result<Remarks> {
    let on_input = |error| Failure::of(job.input, error);
    let mut raster = open(job, args, options).map_err(on_input)?;
    let mut memory_limit = job.memory_limit;
    let is_read_again = options.rate != Rate::Lossless || options.verify;
    let kept = match is_read_again && raster.is_compressed {
        true => raster.read_whole(memory_limit / 4).map_err(on_input)?,
        false => None,
    };
    let pixels = match &kept {
        None => Pixels::Rows(&mut *raster.rows),
        Some(planes) => {
            memory_limit -= planes.iter().map(|it| it.len() as u64).sum::<u64>();
            let strides = raster
                .layout
                .planes
                .iter()
                .map(|it| it.row_bytes() as usize);
            Pixels::Buffers(planes.iter().map(Vec::as_slice).zip(strides).collect())
        }
    };
    let options = EncodeOptions {
        convert: ConvertOptions {
            video: raster.layout.video,
            ..options.convert
        },
        memory_limit,
        spill_folder: job.spill_folder(),
        progress: Some(job.progress.clone()),
        ..options.clone()
    };
    let input = Input {
        width: raster.size.0,
        height: raster.size.1,
        layout: raster.layout,
        pixels,
    };
    let report = job.write(options.verify, |out| {
        Encoder::default().encode_to(input, &options, out)
    })?;
    Ok(Remarks {
        note: options.verify.then(|| verdict(&report)),
        warnings: [raster.warnings, report.warnings].concat(),
    })
}

/// Opens an input with the layout that is to be coded, or converted if `options` name a format.
fn open(job: &Job, args: &args::Encode, options: &EncodeOptions) -> io::Result<Raster> {
    let given = Given {
        format: args.from,
        size: args.size,
        memory_limit: job.memory_limit,
    };
    let page = args.page.map_or(0, |page| page as usize - 1);
    let mut raster = Raster::open(job.input, given, page)?;
    if raster.pages > 1 && args.page.is_none() {
        return Err(io::Error::other(format!(
            "it has {} pages or frames, and a JPEG 2000 file holds one; choose with --page",
            raster.pages
        )));
    }
    if let Some(format) = raster.layout.format.filter(|it| it.model == Model::Video) {
        let (film, asked) = (raster.film, args.video.video());
        let video = Video {
            range: film.and_then(|film| film.range).unwrap_or(asked.range),
            siting: film.and_then(|film| film.siting).unwrap_or(asked.siting),
            ..asked
        };
        raster.warnings.extend(args.video.overruled(video));
        raster.layout = Layout::of(format, Some(video), raster.size.0, raster.size.1);
    }
    if options.format.is_some() {
        if let Some(bits) = args.depth {
            raster.use_depth(Some(bits))?;
        }
        raster = raster.formatted()?.0;
    } else {
        raster.use_depth(args.depth)?;
        warn_of_meaning(&mut raster);
    }
    let doubt = raster.doubt.take();
    raster.warnings.extend(doubt.map(|it| it + " (see --from)"));
    Ok(raster)
}

/// Names what the samples mean that a JPEG 2000 file cannot say.
fn warn_of_meaning(raster: &mut Raster) {
    let (layout, warnings) = (&raster.layout, &mut raster.warnings);
    if raster.transfer == Transfer::Linear && layout.format.is_none() {
        warnings.push("viewers will take the linear samples for sRGB".into());
    }
    if let Some(white) = raster.white {
        let most = layout.planes[0].depths[0].max();
        warnings.push(format!(
            "the values are kept, but white is now {most} and not {white}"
        ));
    }
    let is_nameless = |model| matches!(model, Model::Video | Model::Hsv);
    if let Some(format) = layout.format.filter(|it| is_nameless(it.model))
        && format.planar().color(layout.video) == ColorSpace::Unknown
    {
        warnings.push("the file will not say what its colour space is".into());
    }
}

fn verdict(report: &EncodeReport) -> String {
    let bytes = report.bytes;
    match report.psnr.filter(|psnr| psnr.is_finite()) {
        Some(psnr) => format!("verified: {bytes} bytes, PSNR {psnr:.2} dB"),
        None => format!("verified: {bytes} bytes, every sample exact"),
    }
}
