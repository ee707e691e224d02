//! `wavelane transcode`.

use wavelane::{BlockCoder, TranscodeOptions, Transcoder};

use crate::{
    args::{self, Coder, Shared},
    batch::Files,
    coded::{self, Named, Remarks},
    console::Console,
    failure::{Failure, Result},
    input,
};

pub fn run(args: &args::Transcode, shared: &Shared, console: &mut Console) -> Result<()> {
    let (to, extension) = match args.to {
        Coder::Ht => (BlockCoder::Ht, "jph"),
        Coder::Classic => (BlockCoder::Classic, "jp2"),
    };
    Files::check_call(&args.inputs, &args.output, extension)?;
    let named = Named::of(&args.output)?;
    if named.needs_ht && to != BlockCoder::Ht {
        return Err(Failure::wrong_call(
            ".jph and .jhc are for HT; with --to classic, write .jp2, .j2k or .j2c",
        ));
    }
    named.check(&args.output, to, console);
    let files = Files::new(&args.inputs, &input::JPEG_2000, &args.output, console)?;
    coded::run(&files, shared, console, |job| {
        let image = job.input.open()?;
        let options = TranscodeOptions {
            to,
            container: named.container,
            memory_limit: job.memory_limit,
            spill_folder: job.spill_folder(),
            progress: Some(job.progress.clone()),
        };
        let report = job.write(false, |out| {
            Transcoder::default().transcode_to(&image, &options, out)
        })?;
        Ok(Remarks {
            warnings: report.warnings,
            note: None,
        })
    })
}
