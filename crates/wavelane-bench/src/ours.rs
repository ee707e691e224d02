//! wavelane as a contender, through its public API.

use std::num::NonZeroUsize;

use wavelane::{
    Buffer, ColorSpace, DecodeOptions, Decoder, DecoderOptions, Image, Info, Picture, Result,
    Threads,
};

use crate::Job;
use crate::timing::{Contender, Decode};

pub const NAME: &str = "wavelane";

/// Whether interleaved pixels would take work that the peers' libraries leave to their callers.
pub fn needs_planes(info: &Info) -> bool {
    use ColorSpace::{CinemaXyz, Gray, Rgb, Unknown};
    let depth = info.components[0].depth;
    let alike = info
        .components
        .iter()
        .all(|c| c.subsampling == (1, 1) && c.depth == depth);
    !(alike
        && info.palette_entries.is_none()
        && matches!(info.color, Unknown | Gray | Rgb | CinemaXyz))
}

pub fn options(job: Job) -> DecodeOptions {
    DecodeOptions {
        region: job.region,
        reduce: job.reduce,
        components_as_coded: job.planar,
        ..DecodeOptions::default()
    }
}

pub fn contender(job: Job, threads: NonZeroUsize) -> Result<Contender> {
    let decoder = Decoder::new(DecoderOptions {
        threads: Threads::Count(threads),
        ..Default::default()
    })?;
    let ours = Ours {
        job,
        options: options(job),
        decoder,
        planes: Vec::new(),
        batch: Vec::new(),
    };
    Ok(Contender {
        name: NAME,
        threads,
        decoder: Box::new(ours),
    })
}

struct Ours<'a> {
    job: Job<'a>,
    options: DecodeOptions,
    decoder: Decoder,
    planes: Vec<Vec<u8>>,
    batch: Vec<Picture>,
}

impl Ours<'_> {
    fn decode_one(&mut self) -> Result<()> {
        let image = Image::from_bytes(self.job.bytes)?;
        let layout = image.layout(&self.options)?;
        self.planes.resize(layout.planes.len(), Vec::new());
        let buffers = self
            .planes
            .iter_mut()
            .zip(&layout.planes)
            .map(|(bytes, plane)| {
                bytes.resize(plane.bytes() as usize, 0);
                Buffer {
                    bytes,
                    stride: plane.row_bytes() as usize,
                }
            });
        self.decoder
            .decode_into(&image, &self.options, &mut buffers.collect::<Vec<_>>())
            .map(drop)
    }

    fn decode_batch(&mut self) -> Result<()> {
        self.batch.clear();
        let images = (0..self.job.batch).map(|_| Image::from_bytes(self.job.bytes));
        let images = images.collect::<Result<Vec<_>>>()?;
        let pictures = self
            .decoder
            .decode_batch(images.iter().map(|image| (image, &self.options)));
        self.batch = pictures.into_iter().collect::<Result<_>>()?;
        Ok(())
    }
}

impl Decode for Ours<'_> {
    fn run(&mut self) -> Result<(), String> {
        let result = if self.job.batch == 1 {
            self.decode_one()
        } else {
            self.decode_batch()
        };
        result.map_err(|error| error.to_string())
    }

    fn pixels(&self) -> Vec<u8> {
        match self.batch.last() {
            Some(picture) => picture
                .planes
                .iter()
                .flat_map(|plane| plane.as_bytes())
                .copied()
                .collect(),
            None => self.planes.concat(),
        }
    }
}
