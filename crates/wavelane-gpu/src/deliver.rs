//! Hands a part's downloaded rows to its job's destination.

use rayon::prelude::*;
use wavelane_codestream::{Result, job::Destination};

use crate::part::Part;

/// The least bytes worth giving to another thread.
const TASK_BYTES: usize = 128 << 10;

/// `out` is the part's share of the wave's.
pub fn deliver(part: &Part, out: &[u8], destination: &mut Destination) -> Result<()> {
    for (index, plane) in part.planes.iter().enumerate() {
        let (bytes, row_bytes) = (plane.bytes(), plane.row_bytes as usize);
        if bytes.is_empty() {
            continue;
        }
        let rows = &out[bytes.start as usize..bytes.end as usize];
        match destination {
            Destination::Sink(sink) => sink(index, plane.rows.start, rows)?,
            Destination::Buffers(buffers) => {
                let (buffer, stride) = &mut buffers[index];
                buffer[plane.rows.start as usize * *stride..]
                    .par_chunks_mut(*stride)
                    .zip(rows.par_chunks(row_bytes))
                    .with_min_len(TASK_BYTES.div_ceil(row_bytes))
                    .for_each(|(to, row)| to[..row_bytes].copy_from_slice(row));
            }
        }
    }
    Ok(())
}
