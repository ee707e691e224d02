//! A file on a web server, read by range requests.

mod cache;
mod server;

use std::{
    io::{self, Read},
    ops::Range,
    sync::Mutex,
    time::{Duration, Instant},
};

pub use self::server::public_url;
use self::{
    cache::Cache,
    server::{Reply, Server},
};
use crate::Source;

/// The most requests under way at once.
const CONNECTIONS: usize = 32;

/// What is fetched on opening, and at least for any read that was not announced.
const LEAST_BYTES: u64 = 32 << 10;

/// A gap shorter than the headers of a request and its reply is always fetched.
const SHORT_GAP: u64 = 1 << 10;

/// The most that is taken from a reply at once.
const STEP_BYTES: usize = 64 << 10;

/// A range longer than this is shared among connections.
const PIECE_BYTES: u64 = 2 << 20;

/// The cache is emptied when it holds this much, unless the server ignores ranges.
const CACHE_BYTES: u64 = 256 << 20;

/// The longest file that is taken from a server that does not state its length.
const MOST_UNSTATED_BYTES: u64 = 4 << 30;

/// A file at an `http` or `https` URL, for [`Image::from_source`](crate::Image::from_source).
///
/// No error of its holds the URL's user name, password or query.
pub struct Http {
    server: Server,
    size: u64,
    cache: Mutex<Cache>,
    cursor: Mutex<Cursor>,
}

/// Serves reads that were not announced. A file without TLM or PLT makes many, each a little
/// further on, and then one reply is kept flowing for as long as that beats asking again.
struct Cursor {
    reply: Option<Reply>,
    /// Where the last read was, and how many in a row have gone forwards.
    last: u64,
    streak: u32,
    /// The longest gap that reading on can be hoped to cross in time.
    reach: u64,
}

impl Http {
    /// Makes the first request. A server that ignores ranges is read from the start, as far as needed.
    pub fn open(url: &str) -> io::Result<Self> {
        let server = Server::new(url)?;
        let mut cache = Cache::new();
        let (reply, size) = server.retry(|| {
            let mut reply = server.get(0..LEAST_BYTES)?;
            cache = Cache::new();
            let size = match reply.size {
                Some(size) => size,
                None => cache.add_whole((&mut reply.body).take(MOST_UNSTATED_BYTES + 1))?,
            };
            if reply.size.is_none() && size > MOST_UNSTATED_BYTES {
                return Err(io::Error::new(
                    io::ErrorKind::FileTooLarge,
                    "the server states no length, and sends more than the limit of 4 GiB",
                ));
            }
            Ok((reply, size))
        })?;
        let cursor = Cursor {
            reply: Some(reply),
            last: 0,
            streak: 0,
            reach: u64::MAX,
        };
        let file = Self {
            server,
            size,
            cache: Mutex::new(cache),
            cursor: Mutex::new(cursor),
        };
        file.fetch_unannounced(0..LEAST_BYTES.min(size))?;
        Ok(file)
    }

    fn cache(&self) -> std::sync::MutexGuard<'_, Cache> {
        self.cache.lock().expect("no holder panics")
    }

    /// Brings a range into the cache. It goes on with `reply` if that can, and else asks for the
    /// bytes up to `end`. A request that fails part-way is taken up where it stopped.
    fn fetch(&self, mut range: Range<u64>, end: u64, reply: &mut Option<Reply>) -> io::Result<()> {
        while !range.is_empty() {
            self.server.retry(|| {
                let usable = |reply: &Reply| reply.range.contains(&range.start);
                let mut current = match reply.take().filter(usable) {
                    Some(reply) => reply,
                    None => self.server.get(range.start..end)?,
                };
                while current.range.start <= range.start {
                    self.advance(&mut current)?;
                }
                range.start = current.range.start;
                *reply = Some(current);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Moves a reply's next bytes into the cache.
    fn advance(&self, reply: &mut Reply) -> io::Result<()> {
        let mut bytes = [0; STEP_BYTES];
        let start = reply.range.start;
        let count = reply.read(&mut bytes)?;
        self.cache().add(start, &bytes[..count])
    }

    fn fetch_unannounced(&self, range: Range<u64>) -> io::Result<()> {
        let mut cursor = self.cursor.lock().expect("no holder panics");
        let Some(gap) = self.cache().gaps(range.clone()).into_iter().next() else {
            return Ok(());
        };
        let Cursor {
            reply,
            last,
            streak,
            reach,
        } = &mut *cursor;
        let hop = gap.start.checked_sub(std::mem::replace(last, gap.start));
        *streak = if hop.is_some_and(|hop| hop <= *reach) {
            *streak + 1
        } else {
            0
        };
        if self.server.takes_ranges() {
            self.make_room();
            if let Some(open) = reply.take().filter(|open| open.range.contains(&gap.start)) {
                *reply = self.read_on(open, gap.start, reach);
            }
        }
        let wanted = gap.start..range.end;
        if *streak > 2 {
            self.fetch(wanted, self.size, reply)
        } else {
            let end = range.end.max(gap.start + LEAST_BYTES).min(self.size);
            self.fetch(gap.start..end, end, reply)
        }
    }

    /// Reads to within a step of `target`, unless that takes much longer than a new request would.
    fn read_on(&self, mut reply: Reply, target: u64, reach: &mut u64) -> Option<Reply> {
        let (start, began) = (reply.range.start, Instant::now());
        let patience = (2 * reply.delay).max(Duration::from_millis(2));
        if target - start > *reach {
            return None;
        }
        while reply.range.start + STEP_BYTES as u64 <= target {
            self.advance(&mut reply).ok()?;
            if began.elapsed() > patience {
                *reach = 2 * (reply.range.start - start);
                return None;
            }
        }
        Some(reply)
    }

    fn make_room(&self) {
        let mut cache = self.cache();
        if cache.bytes() > CACHE_BYTES {
            *cache = Cache::new();
        }
    }
}

impl Source for Http {
    fn size(&self) -> io::Result<u64> {
        Ok(self.size)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let range = offset..offset.saturating_add(buffer.len() as u64);
        if range.end > self.size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        // A piece at a time, since the cache may be emptied between any two.
        for (start, piece) in range
            .step_by(PIECE_BYTES as usize)
            .zip(buffer.chunks_mut(PIECE_BYTES as usize))
        {
            while !self.cache().read(start, piece)? {
                self.fetch_unannounced(start..start + piece.len() as u64)?;
            }
        }
        Ok(())
    }

    fn read_size(&self) -> u64 {
        256
    }

    fn is_remote(&self) -> bool {
        self.server.takes_ranges()
    }

    fn will_read(&self, ranges: &[Range<u64>]) -> io::Result<()> {
        self.make_room();
        let cache = self.cache();
        let gaps = ranges
            .iter()
            .flat_map(|range| cache.gaps(range.start..range.end.min(self.size)));
        let requests = requests(gaps.collect());
        drop(cache);
        let (count, queue) = (
            requests.len().min(CONNECTIONS),
            Mutex::new(requests.into_iter()),
        );
        let queue = || queue.lock().expect("no holder panics");
        let next = || queue().next().filter(|_| self.server.takes_ranges());
        let work = || {
            let outcome = std::iter::from_fn(next)
                .try_for_each(|range| self.fetch(range.clone(), range.end, &mut None));
            outcome.inspect_err(|_| queue().by_ref().for_each(drop))
        };
        std::thread::scope(|scope| {
            // Where no more threads can start, this one does the rest.
            let others = (1..count)
                .map_while(|_| std::thread::Builder::new().spawn_scoped(scope, work).ok());
            let others: Vec<_> = others.collect();
            let joined = others
                .into_iter()
                .map(|thread| thread.join().expect("no fetch panics"));
            [work()].into_iter().chain(joined).collect()
        })
    }
}

/// Merges ranges until one round of requests can fetch them, if that no more than doubles the bytes.
fn requests(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    fn merge(ranges: &mut Vec<Range<u64>>, longest_gap: u64) {
        ranges.dedup_by(|next, merged| {
            let is_close = next.start <= merged.end + longest_gap;
            merged.end = merged.end.max(if is_close { next.end } else { 0 });
            is_close
        });
    }
    ranges.sort_unstable_by_key(|range| range.start);
    merge(&mut ranges, SHORT_GAP);
    let mut gaps = Vec::from_iter(ranges.windows(2).map(|pair| pair[1].start - pair[0].end));
    gaps.sort_unstable();
    let mut spare: u64 = ranges.iter().map(|range| range.end - range.start).sum();
    let affordable = gaps[..ranges.len().saturating_sub(CONNECTIONS)]
        .iter()
        .take_while(|&&gap| {
            spare
                .checked_sub(gap)
                .inspect(|&left| spare = left)
                .is_some()
        });
    if let Some(&longest) = affordable.last() {
        merge(&mut ranges, longest);
    }
    let pieces = ranges.into_iter().flat_map(|range| {
        let starts = range.clone().step_by(PIECE_BYTES as usize);
        starts.map(move |start| start..range.end.min(start + PIECE_BYTES))
    });
    pieces.collect()
}
