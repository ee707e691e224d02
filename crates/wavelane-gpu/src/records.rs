//! The tables that the host writes and the kernels read.
//!
//! Every kernel sees three buffers. `input` holds constant tables, these records and the coded
//! bytes. `work` starts with a status for each block, and holds coefficients and everything else
//! that stays on the device. `out` gets the samples. Places count words, or bytes in `out`.

#[cfg(feature = "kernels")]
use cubecl::prelude::*;

#[cfg(feature = "kernels")]
use crate::kernels::buffers::get;

/// Declares a struct of words, which kernels load with `read`.
macro_rules! record {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
        #[cfg_attr(feature = "kernels", derive(CubeType))]
        #[repr(C)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        #[cfg(feature = "kernels")]
        #[cube]
        impl $name {
            pub fn read(input: &[u32], at: u32) -> $name {
                $name {
                    $($field: get(input, at + comptime!(std::mem::offset_of!($name, $field) as u32 / 4)) as $type,)*
                }
            }
        }
    };
}

/// The size of a record.
pub const fn words<T>() -> u32 {
    (size_of::<T>() / 4) as u32
}

/// The threads of a workgroup, in all kernels but `assemble`.
pub const LANES: u32 = 32;

record! {
    /// A code-block. The records follow the constant tables.
    Block {
        width: u32,
        height: u32,
        /// Classic: all passes, or 0 for a block of zeros. HT: those after the clean-up pass.
        passes: u32,
        /// One more than the bit-plane of the first pass.
        planes: u32,
        style: u32,
        orientation: u32,
        roi_shift: u32,
        /// The bits of the quantisation step as a float, or 0 with the reversible wavelet.
        step: u32,
        /// Its coded data in `input`, and its own memory in `work`.
        data: u32,
        scratch: u32,
        /// Its first coefficient in `work`, and the distance between rows.
        target: u32,
        stride: u32,
    }
}

record! {
    /// The start of a classic block's codeword segment. Its bits follow, first bit on top, and then
    /// ones up to the end of a further whole word.
    Segment {
        bits: u32,
        end_pass: u32,
        raw: u32,
        cut: u32,
        predictable: u32,
    }
}

record! {
    /// The start of an HT block's data. The MagSgn bytes follow, filled up to a word with ones.
    HtHeader {
        magsgn_bytes: u32,
        /// The MEL and VLC bytes end with the low half of this word. The refinement segment follows.
        suffix_end: u32,
        /// Two or more.
        suffix_bytes: u32,
        refinement_bytes: u32,
        /// No exponent bound may be larger.
        most_bits: u32,
        /// Whether the clean-up pass alone settles the coefficients, sample by sample.
        plain: u32,
        /// Whether the segment's lengths are impossible, so that empty streams stand in for it.
        impossible: u32,
    }
}

record! {
    /// What one workgroup of the classic decoder does.
    Group {
        /// A list of block numbers, and its length. A length of 0 means one block for all lanes.
        list: u32,
        count: u32,
        /// The lanes' state in `work`.
        state: u32,
        /// The most bit-planes that any of the blocks has passes for.
        planes: u32,
    }
}

/// The words of state for each chunk of a classic block.
pub const CHUNK_WORDS: u32 = 5;
/// The most chunks, borders included, of a block that a whole workgroup decodes.
pub const TEAM_CHUNKS: u32 = 200;

/// The low byte of a block's status, which is 0 if it is sound. A pass may be above it.
pub mod status {
    pub const SEGMENTATION: u32 = 1;
    pub const TERMINATION: u32 = 2;
    pub const LENGTHS: u32 = 3;
    pub const TOO_SHORT: u32 = 4;
    pub const TOO_LARGE: u32 = 5;
    pub const TOO_WIDE: u32 = 6;
}

record! {
    /// The columns or rows of a wavelet level, counted from an even place just before the window.
    Axis {
        /// The samples to make.
        start: i32,
        end: i32,
        /// The resolution level's extent, about which samples are mirrored.
        edge_start: i32,
        edge_end: i32,
        /// The low-pass and high-pass samples that exist and matter.
        low_start: i32,
        low_end: i32,
        high_start: i32,
        high_end: i32,
    }
}

record! {
    /// A rectangle of values in `work`. With a `stride` of 0 they are all zero.
    Grid {
        /// The place of the value at (0, 0), which need not exist.
        origin: u32,
        stride: u32,
        /// If not 0, the values have 64 bits, and their high words are this much further on.
        high: u32,
    }
}

record! {
    /// Where a component's samples go in `out`.
    Samples {
        origin: u32,
        stride: u32,
        pixel_bytes: u32,
        /// 0 if the component is not wanted.
        sample_bytes: u32,
        /// The least value, and the level shift.
        least: i32,
        shift: i32,
    }
}

record! {
    /// How a wavelet level is shared out.
    Strips {
        /// The workgroups side by side.
        across: u32,
        /// One of [`product`].
        product: u32,
    }
}

/// What a wavelet level makes.
pub mod product {
    /// The next level's LL band.
    pub const BAND: u32 = 0;
    /// Samples of one byte, or of two, for every component. Each of those has a wavelet.
    pub const BYTES: u32 = 1;
    pub const WORDS: u32 = 2;
    /// Any other samples.
    pub const ANY: u32 = 3;
}

/// One component's part in a wavelet level.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct LevelComponent {
    /// LL, HL, LH and HH.
    pub bands: [Grid; 4],
    /// In the last level: the coefficients of a component that has no wavelet. In others: the result.
    pub whole: Grid,
    pub samples: Samples,
}

/// A window of one wavelet level of one component, or of the three that a transform joins.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Level {
    pub strips: Strips,
    pub columns: Axis,
    pub rows: Axis,
    pub components: [LevelComponent; 3],
}

/// The type in which a wavelet is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Arithmetic {
    /// For the 9/7 wavelet.
    Float,
    /// For the 5/3 wavelet, where no sum can overflow.
    Int,
    /// For the 5/3 wavelet otherwise.
    Long,
}

/// A program for the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kernel {
    /// Decodes classic blocks into bit-planes. Its table has a `Group` for each workgroup.
    Classic,
    /// Turns bit-planes into coefficients. Its table, like those of the HT kernels, lists blocks.
    Assemble,
    /// Decodes the MEL and VLC streams.
    HtCodes,
    /// Decodes the MagSgn stream.
    HtMagnitudes,
    /// Runs the refinement passes.
    HtRefine,
    /// Undoes a wavelet level of one component, or of three and then their transform. Its table has
    /// the number of levels, the pairs of rows in a strip, and each level's first workgroup and place.
    Synthesis(Arithmetic, bool),
}

impl Kernel {
    /// Every kernel.
    pub const ALL: [Self; 11] = [
        Self::Classic,
        Self::Assemble,
        Self::HtCodes,
        Self::HtMagnitudes,
        Self::HtRefine,
        Self::Synthesis(Arithmetic::Float, false),
        Self::Synthesis(Arithmetic::Float, true),
        Self::Synthesis(Arithmetic::Int, false),
        Self::Synthesis(Arithmetic::Int, true),
        Self::Synthesis(Arithmetic::Long, false),
        Self::Synthesis(Arithmetic::Long, true),
    ];

    /// The name of its entry point and of its PTX file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Classic => "classic",
            Self::Assemble => "assemble",
            Self::HtCodes => "ht_codes",
            Self::HtMagnitudes => "ht_magnitudes",
            Self::HtRefine => "ht_refine",
            Self::Synthesis(Arithmetic::Float, false) => "synthesis_f32",
            Self::Synthesis(Arithmetic::Float, true) => "synthesis_f32x3",
            Self::Synthesis(Arithmetic::Int, false) => "synthesis_i32",
            Self::Synthesis(Arithmetic::Int, true) => "synthesis_i32x3",
            Self::Synthesis(Arithmetic::Long, false) => "synthesis_i64",
            Self::Synthesis(Arithmetic::Long, true) => "synthesis_i64x3",
        }
    }

    /// The threads in each of its workgroups.
    pub fn threads(self) -> u32 {
        if self == Self::Assemble {
            4 * LANES
        } else {
            LANES
        }
    }
}
