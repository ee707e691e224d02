//! Files in which each row has a known place: raw, npy, PFM and y4m.

use std::io::{self, Seek, SeekFrom, Write};

use wavelane::{
    Layout, Rows,
    pixel::{Range, Siting, Subsampling},
};

use super::{
    Writer,
    samples::{Endian, Recode},
};
use crate::output::Output;

/// What y4m says of a film besides its pixels.
#[derive(Clone, Copy, PartialEq)]
pub struct Timing {
    pub rate: [u32; 2],
    pub aspect: [u32; 2],
    pub interlacing: char,
}

impl Timing {
    pub const STILL: Self = Self {
        rate: [25, 1],
        aspect: [1, 1],
        interlacing: 'p',
    };
}

/// A header, then frames. Each is a mark and then the planes one after another, little-endian.
pub struct Placed {
    output: Output,
    header_bytes: u64,
    mark: &'static [u8],
    /// For each plane: where it starts among a frame's samples, the size of a row, and its recoding.
    planes: Vec<(u64, u64, Recode)>,
    frame_bytes: u64,
    /// Whether the only plane runs from the bottom up.
    upward: bool,
    written: u64,
    scratch: Vec<u8>,
}

impl Placed {
    fn new(mut output: Output, layout: &Layout, header: &[u8]) -> io::Result<Self> {
        if layout.planes.len() > 1 {
            output.make_seekable()?;
        }
        output.file()?.write_all(header)?;
        let (mut planes, mut frame_bytes) = (Vec::new(), 0u64);
        for plane in &layout.planes {
            planes.push((
                frame_bytes,
                plane.row_bytes(),
                Recode::new(plane, Endian::Little),
            ));
            frame_bytes = frame_bytes.saturating_add(plane.bytes());
        }
        let header_bytes = header.len() as u64;
        Ok(Self {
            output,
            header_bytes,
            mark: b"",
            planes,
            frame_bytes,
            upward: false,
            written: 0,
            scratch: Vec::new(),
        })
    }

    pub fn raw(output: Output, layout: &Layout) -> io::Result<Self> {
        Self::new(output, layout, b"")
    }

    /// NumPy's format, version 1.0: rows, columns and, if there are several, channels. Planes of
    /// one size are the first axis.
    pub fn npy(output: Output, layout: &Layout) -> io::Result<Self> {
        let plane = &layout.planes[0];
        let (height, width, size) = (plane.height, plane.width, plane.sample.bytes());
        let shape = match (layout.planes.len(), plane.channels()) {
            (1, 1) => format!("({height}, {width})"),
            (1, channels) => format!("({height}, {width}, {channels})"),
            (planes, _) => format!("({planes}, {height}, {width})"),
        };
        let order = if size == 1 { '|' } else { '<' };
        let kind = match plane.sample {
            sample if sample.is_float() => 'f',
            sample if sample.is_signed() => 'i',
            _ => 'u',
        };
        let text = format!(
            "{{'descr': '{order}{kind}{size}', 'fortran_order': False, 'shape': {shape}, }}"
        );
        // Padding starts the samples at a multiple of 64 bytes.
        let text = format!("{text:117}\n");
        let header = [
            b"\x93NUMPY\x01\0",
            &(text.len() as u16).to_le_bytes()[..],
            text.as_bytes(),
        ];
        Self::new(output, layout, &header.concat())
    }

    pub fn pfm(mut output: Output, layout: &Layout) -> io::Result<Self> {
        let plane = &layout.planes[0];
        let kind = if plane.channels() == 1 { 'f' } else { 'F' };
        // A negative scale says little-endian.
        let header = format!("P{kind}\n{} {}\n-1.0\n", plane.width, plane.height);
        output.make_seekable()?;
        Ok(Self {
            upward: true,
            ..Self::new(output, layout, header.as_bytes())?
        })
    }

    /// YUV4MPEG2, with FFmpeg's names for deep samples and for the range.
    pub fn y4m(output: Output, layout: &Layout, timing: Timing) -> io::Result<Self> {
        let (plane, subsampling) = (
            &layout.planes[0],
            layout.format.map(|format| format.subsampling),
        );
        let chroma = match subsampling {
            Some(Subsampling::S420) => "420",
            Some(Subsampling::S422) => "422",
            _ => "444",
        };
        let space = match (layout.video.map(|video| video.siting), plane.depths[0].bits) {
            (None, 8) => "mono".into(),
            (None, bits) => format!("mono{bits}"),
            (Some(Siting::Left), 8) if chroma == "420" => "420mpeg2".into(),
            (Some(Siting::Center), 8) if chroma == "420" => "420jpeg".into(),
            (_, 8) => chroma.into(),
            (_, bits) => format!("{chroma}p{bits}"),
        };
        let is_limited = layout
            .video
            .is_some_and(|video| video.range == Range::Limited);
        let range = if is_limited { "LIMITED" } else { "FULL" };
        let Timing {
            rate: [frames, seconds],
            aspect: [across, down],
            interlacing,
        } = timing;
        let header = format!(
            "YUV4MPEG2 W{} H{} F{frames}:{seconds} I{interlacing} A{across}:{down} C{space} XCOLORRANGE={range}\n",
            plane.width, plane.height
        );
        Ok(Self {
            mark: b"FRAME\n",
            ..Self::new(output, layout, header.as_bytes())?
        })
    }
}

impl Writer for Placed {
    fn write(&mut self, rows: Rows) -> io::Result<()> {
        if rows.bytes.is_empty() {
            return Ok(());
        }
        let (file, mark) = (self.output.file()?, self.mark.len() as u64);
        let frame = self.header_bytes + self.written / self.frame_bytes * (mark + self.frame_bytes);
        // One plane from the top down needs no seeking, and so may go to a pipe.
        let is_in_order = self.planes.len() == 1 && !self.upward;
        let go_to = |file: &mut std::fs::File, place| {
            if is_in_order {
                Ok(0)
            } else {
                file.seek(SeekFrom::Start(place))
            }
        };
        if self.written.is_multiple_of(self.frame_bytes) {
            go_to(file, frame)?;
            file.write_all(self.mark)?;
        }
        self.written += rows.bytes.len() as u64;
        let (start, row_bytes, recode) = &self.planes[rows.plane];
        let mut offset = start + u64::from(rows.y) * row_bytes;
        let run = if self.upward {
            *row_bytes as usize
        } else {
            rows.bytes.len()
        };
        if self.upward {
            offset = self.frame_bytes - offset - rows.bytes.len() as u64;
        }
        go_to(file, frame + mark + offset)?;
        let mut runs = rows.bytes.chunks(run).rev();
        runs.try_for_each(|run| {
            recode.pass(run, &mut self.scratch, |pixels| file.write_all(pixels))
        })
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        self.output.commit()
    }
}
