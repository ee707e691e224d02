//! The reusable decoder.
#![allow(unused)]

use std::{io, num::NonZeroUsize, sync::Arc};

use crate::{DecodeOptions, Image, Isa, Picture, Report, Result};

/// How a [`Decoder`] runs. None of it changes the result.
#[derive(Clone, Debug, Default)]
pub struct DecoderOptions {
    /// The threads to use.
    pub threads: Threads,
    /// The instruction set, if not [`Isa::best`].
    pub isa: Option<Isa>,
}

/// The threads that a [`Decoder`] uses.
#[derive(Clone, Debug, Default)]
pub enum Threads {
    /// The rayon pool that the call is made in, or else the global one.
    #[default]
    Ambient,
    /// This many of its own. With one, all work is done on the calling thread.
    Count(NonZeroUsize),
    /// The caller's pool.
    Pool(Arc<rayon::ThreadPool>),
}

/// The caller's memory for one plane. It needs no alignment.
#[derive(Debug)]
pub struct Buffer<'a> {
    /// The rows. The last needs no padding, and bytes between rows are never touched.
    pub bytes: &'a mut [u8],
    /// The distance in bytes from the start of a row to the start of the next.
    pub stride: usize,
}

/// A run of whole rows of one plane.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    /// The plane's index in the [`Layout`](crate::Layout).
    pub plane: usize,
    /// The index of the first row.
    pub y: u32,
    /// The number of rows.
    pub count: u32,
    /// The rows, with no padding between them and no particular alignment.
    pub bytes: &'a [u8],
}

/// Decodes images. Keep one for many images: it reuses its threads and scratch memory.
#[derive(Default)]
pub struct Decoder {}

impl Decoder {
    /// A decoder with chosen threads or instruction set. It fails only if threads cannot start.
    pub fn new(options: DecoderOptions) -> Result<Self> {
        todo!()
    }

    /// Decodes into a new picture.
    pub fn decode(&mut self, image: &Image, options: &DecodeOptions) -> Result<Picture> {
        todo!()
    }

    /// Decodes into the caller's buffers, one for each plane of [`Image::layout`].
    ///
    /// Their sizes are checked before anything is written.
    pub fn decode_into(
        &mut self,
        image: &Image,
        options: &DecodeOptions,
        buffers: &mut [Buffer],
    ) -> Result<Report> {
        todo!()
    }

    /// Decodes a strip at a time, in memory that follows the width and not the area.
    ///
    /// `sink` gets each plane's rows from top to bottom; runs of different planes alternate.
    /// Its error ends the decode. A decode can fail after some rows have been given.
    pub fn decode_rows(
        &mut self,
        image: &Image,
        options: &DecodeOptions,
        sink: impl FnMut(Rows) -> io::Result<()> + Send,
    ) -> Result<Report> {
        todo!()
    }

    /// Decodes many images at once, which fills the vector lanes that one small image cannot.
    ///
    /// The results are in the same order, and one failure does not affect the others.
    pub fn decode_batch<'i, 'a: 'i>(
        &mut self,
        images: impl IntoIterator<Item = (&'i Image<'a>, &'i DecodeOptions)>,
    ) -> Vec<Result<Picture>> {
        todo!()
    }
}
