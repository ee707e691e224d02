//! Compresses an image in pieces of whole rows, on whichever threads are idle.
//!
//! Pieces are cut by row number alone, so a file's bytes depend neither on the threads nor on how
//! the decoder delivers its rows.

use std::{
    collections::VecDeque,
    io,
    sync::{Arc, Mutex},
};

use wavelane::Plane;

use super::{deflate, samples::PIECE_BYTES};

/// With very long rows, this limits the bytes of the pieces under way.
const WAITING_BYTES: usize = 16 << 20;

/// A file type's way to compress a piece.
pub trait Compress: Send + Sync + 'static {
    /// What the writer needs to know besides the bytes.
    type Summary: Send;
    /// Whether each piece but the first begins with a copy of the row above it.
    const NEEDS_ROW_ABOVE: bool;

    fn compress(&self, piece: &mut Piece) -> Self::Summary;
}

#[derive(Default)]
pub struct Piece {
    pub is_first: bool,
    /// The rows, which may be changed.
    pub rows: Vec<u8>,
    /// Room to work in, empty at the start.
    pub scratch: Vec<u8>,
    /// The result, empty at the start.
    pub out: Vec<u8>,
}

struct Task<C: Compress> {
    piece: Piece,
    summary: Option<C::Summary>,
}

pub struct Pieces<C: Compress> {
    compressor: Arc<C>,
    row_bytes: usize,
    rows_per_piece: usize,
    /// The bytes of the image that have yet to arrive.
    bytes_left: u64,
    /// The piece being filled, and how many bytes it lacks. With none lacking, it is a spare.
    open: Piece,
    lacking: usize,
    row_above: Vec<u8>,
    started: bool,
    tasks: VecDeque<Arc<Mutex<Task<C>>>>,
    most_tasks: usize,
}

impl<C: Compress> Pieces<C> {
    pub fn new(compressor: C, plane: &Plane) -> io::Result<Self> {
        let row_bytes = usize::try_from(plane.row_bytes()).map_err(io::Error::other)?;
        let rows_per_piece = PIECE_BYTES.div_ceil(row_bytes).min(plane.height as usize);
        let helpers = rayon::current_num_threads() - 1;
        Ok(Self {
            compressor: Arc::new(compressor),
            row_bytes,
            rows_per_piece,
            bytes_left: plane.bytes(),
            open: Piece::default(),
            lacking: 0,
            row_above: Vec::new(),
            started: false,
            tasks: VecDeque::new(),
            most_tasks: (4 * helpers).min(WAITING_BYTES / (rows_per_piece * row_bytes)),
        })
    }

    pub fn rows_per_piece(&self) -> usize {
        self.rows_per_piece
    }

    /// Takes rows, and gives `sink` finished pieces in order. The last row flushes them all.
    pub fn push(
        &mut self,
        mut rows: &[u8],
        mut sink: impl FnMut(&[u8], C::Summary) -> io::Result<()>,
    ) -> io::Result<()> {
        while !rows.is_empty() {
            if self.lacking == 0 {
                self.begin_piece()?;
            }
            let taken;
            (taken, rows) = rows.split_at(self.lacking.min(rows.len()));
            self.open.rows.extend_from_slice(taken);
            self.lacking -= taken.len();
            self.bytes_left -= taken.len() as u64;
            if self.lacking == 0 {
                self.submit_piece();
            }
            while self.tasks.len()
                > if self.bytes_left == 0 {
                    0
                } else {
                    self.most_tasks
                }
            {
                let summary = self.take_oldest();
                sink(&self.open.out, summary)?;
            }
        }
        Ok(())
    }

    fn begin_piece(&mut self) -> io::Result<()> {
        let full = self.rows_per_piece * self.row_bytes;
        self.lacking = self.bytes_left.min(full as u64) as usize;
        // PNG adds a byte to each row.
        let filtered = full + self.rows_per_piece;
        let Piece {
            is_first,
            rows,
            scratch,
            out,
        } = &mut self.open;
        *is_first = !std::mem::replace(&mut self.started, true);
        for (buffer, size) in [
            (&mut *rows, full + self.row_bytes),
            (scratch, filtered),
            (out, deflate::bound(filtered) + 16),
        ] {
            buffer.clear();
            buffer.try_reserve_exact(size)?;
        }
        rows.extend_from_slice(&self.row_above);
        Ok(())
    }

    fn submit_piece(&mut self) {
        let piece = std::mem::take(&mut self.open);
        if C::NEEDS_ROW_ABOVE {
            piece.rows[piece.rows.len() - self.row_bytes..].clone_into(&mut self.row_above);
        }
        let task = Arc::new(Mutex::new(Task {
            piece,
            summary: None,
        }));
        if self.most_tasks > 0 {
            let (task, compressor) = (Arc::downgrade(&task), Arc::clone(&self.compressor));
            rayon::spawn(move || {
                if let Some(task) = task.upgrade() {
                    help(&task, &*compressor);
                }
            });
        }
        self.tasks.push_back(task);
    }

    /// Finishes the oldest task, whose piece becomes the spare.
    ///
    /// It waits only for a thread that is at work on that task, so a busy pool cannot block it.
    fn take_oldest(&mut self) -> C::Summary {
        let oldest = self.tasks.pop_front().expect("the caller has counted them");
        let mut later = self.tasks.iter();
        while !help(&oldest, &*self.compressor) {
            let Some(task) = later.next() else { break };
            help(task, &*self.compressor);
        }
        let mut task = oldest.lock().expect("compressing does not panic");
        self.open = std::mem::take(&mut task.piece);
        task.summary
            .take()
            .expect("whoever had the lock has done the work")
    }
}

/// Does a task if it is still to be done. Returns false if another thread is at it.
fn help<C: Compress>(task: &Mutex<Task<C>>, compressor: &C) -> bool {
    let Ok(mut task) = task.try_lock() else {
        return false;
    };
    if task.summary.is_none() && !task.piece.rows.is_empty() {
        task.summary = Some(compressor.compress(&mut task.piece));
    }
    true
}
