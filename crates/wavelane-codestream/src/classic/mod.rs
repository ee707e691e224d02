//! What every decoder of classic blocks needs (T.800 Annexes C and D).

pub mod segments;
pub mod tables;

/// The first fault found in a block.
#[derive(Clone, Copy)]
pub struct Fault {
    /// How many passes are known to be sound. The block is decoded again with only those.
    pub sound_passes: u32,
    /// What the block has.
    pub what: &'static str,
}

impl Fault {
    /// The symbol after this clean-up pass is wrong.
    pub fn segmentation(pass: u32) -> Self {
        Self {
            sound_passes: pass.saturating_sub(2),
            what: "a wrong segmentation symbol",
        }
    }

    /// The segment that starts with this pass ends wrongly.
    pub fn termination(first_pass: u32) -> Self {
        Self {
            sound_passes: first_pass,
            what: "a codeword segment that does not end predictably",
        }
    }
}
