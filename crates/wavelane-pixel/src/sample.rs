//! Descriptions of samples.

/// The range of an integer sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Depth {
    /// The number of bits, from 1 to 32, counting the sign.
    pub bits: u8,
    /// Whether the range is centred on zero.
    pub signed: bool,
}

impl Depth {
    /// The range from 0 to 2^`bits` - 1.
    pub const fn unsigned(bits: u8) -> Self {
        Self {
            bits,
            signed: false,
        }
    }

    /// The lowest value.
    pub fn min(self) -> i64 {
        -(i64::from(self.signed) << (self.bits - 1))
    }

    /// The highest value.
    pub fn max(self) -> i64 {
        self.min() + (1 << self.bits) - 1
    }

    /// The size of the smallest sample type that holds it.
    pub fn bytes(self) -> usize {
        usize::from(self.bits.div_ceil(8)).next_power_of_two()
    }
}

/// How a sample is held in memory. Samples are native-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum SampleType {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    /// IEEE 754 binary16.
    F16,
    F32,
}

impl SampleType {
    /// The smallest type that holds every one of `depths`, if there is one.
    pub fn holding(depths: &[Depth]) -> Option<Self> {
        let signed = depths.iter().any(|depth| depth.signed);
        let bits = |depth: &Depth| depth.bits + u8::from(signed && !depth.signed);
        match (depths.iter().map(bits).max()?, signed) {
            (..=8, false) => Some(Self::U8),
            (..=8, true) => Some(Self::I8),
            (..=16, false) => Some(Self::U16),
            (..=16, true) => Some(Self::I16),
            (..=32, false) => Some(Self::U32),
            (..=32, true) => Some(Self::I32),
            _ => None,
        }
    }

    /// The size of one sample.
    pub fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
        }
    }

    /// Whether samples are two's complement.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32)
    }

    /// Whether samples are floating-point.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32)
    }
}

/// How a [`Format`](crate::Format) holds each value. Integers span the nominal range, which for
/// floats is 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sample {
    /// A byte.
    U8,
    /// This many low bits of a `u16`. The others are written as zeros, and ignored when read.
    U16(u8),
    /// This many high bits of a `u16`, as in P010.
    U16High(u8),
    /// The whole range of an `i16`, whose lowest value is black.
    I16,
    /// IEEE 754 binary16.
    F16,
    /// IEEE 754 binary32.
    F32,
}

impl Sample {
    /// The type in memory.
    pub fn held_as(self) -> SampleType {
        match self {
            Self::U8 => SampleType::U8,
            Self::U16(_) | Self::U16High(_) => SampleType::U16,
            Self::I16 => SampleType::I16,
            Self::F16 => SampleType::F16,
            Self::F32 => SampleType::F32,
        }
    }

    /// The bits that count, and whether there is a sign.
    pub fn depth(self) -> Depth {
        match self {
            Self::U8 => Depth::unsigned(8),
            Self::U16(bits) | Self::U16High(bits) => Depth::unsigned(bits),
            Self::I16 | Self::F16 => Depth {
                bits: 16,
                signed: true,
            },
            Self::F32 => Depth {
                bits: 32,
                signed: true,
            },
        }
    }

    /// The size in memory.
    pub fn bytes(self) -> usize {
        self.held_as().bytes()
    }
}
