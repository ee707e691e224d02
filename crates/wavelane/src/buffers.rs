//! The checks on a caller's memory.

use crate::{Error, Layout, Result};

impl Layout {
    /// Checks that buffers, given by their length and stride, hold its planes.
    pub(crate) fn check_buffers(
        &self,
        buffers: impl ExactSizeIterator<Item = (usize, usize)>,
    ) -> Result<()> {
        let refuse = |why| Err(Error::Request(why));
        if buffers.len() != self.planes.len() {
            let (expected, actual) = (self.planes.len(), buffers.len());
            return refuse(format!(
                "expected a buffer for each plane, {expected} in all; got {actual}"
            ));
        }
        for (index, (plane, (length, stride))) in self.planes.iter().zip(buffers).enumerate() {
            let row = plane.row_bytes();
            if plane.bytes() == 0 {
                continue;
            }
            if (stride as u64) < row {
                return refuse(format!(
                    "plane {index} needs a stride of at least {row}; got {stride}"
                ));
            }
            let needed = stride as u128 * u128::from(plane.height - 1) + u128::from(row);
            if (length as u128) < needed {
                return refuse(format!(
                    "plane {index} needs a buffer of {needed} bytes; got {length}"
                ));
            }
        }
        Ok(())
    }
}
