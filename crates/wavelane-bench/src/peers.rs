//! OpenJPEG and OpenJPH as contenders, through the library built from `bench/peers.cpp`.
#![allow(unsafe_code)]

use std::{ffi::c_void, num::NonZeroUsize, path::Path, slice};

use crate::timing::{Contender, Decode};
use crate::{Job, Result};

/// `Request` in `bench/peers.cpp`.
#[repr(C)]
struct Request {
    bytes: *const u8,
    size: usize,
    region: [u32; 4],
    reduce: u32,
    threads: u32,
    planar: bool,
}

type DecodeFn = unsafe extern "C" fn(*mut c_void, &Request) -> bool;

pub struct Library {
    new: unsafe extern "C" fn() -> *mut c_void,
    delete: unsafe extern "C" fn(*mut c_void),
    pixels: unsafe extern "C" fn(*mut c_void, &mut usize) -> *const u8,
    openjpeg: DecodeFn,
    openjph: DecodeFn,
    _loaded: libloading::Library,
}

impl Library {
    pub fn open(path: &Path) -> Result<Self> {
        // SAFETY: the user names the library as a build of peers.cpp, which declares these types.
        // The pointers live no longer than `_loaded`.
        unsafe {
            let loaded = libloading::Library::new(path)?;
            Ok(Self {
                new: *loaded.get(b"peer_new")?,
                delete: *loaded.get(b"peer_delete")?,
                pixels: *loaded.get(b"peer_pixels")?,
                openjpeg: *loaded.get(b"peer_openjpeg")?,
                openjph: *loaded.get(b"peer_openjph")?,
                _loaded: loaded,
            })
        }
    }

    /// OpenJPEG at each thread count, and OpenJPH, which has no threads.
    pub fn contenders<'a>(&'a self, job: Job<'a>, threads: &[NonZeroUsize]) -> Vec<Contender<'a>> {
        let openjpeg = threads
            .iter()
            .map(|&threads| ("OpenJPEG", self.openjpeg, threads));
        let all = openjpeg.chain([("OpenJPH", self.openjph, NonZeroUsize::MIN)]);
        let contenders = all.map(|(name, decode, threads)| {
            // SAFETY: the call has no preconditions.
            let state = unsafe { (self.new)() };
            let peer = Peer {
                library: self,
                decode,
                state,
                job,
                threads,
            };
            Contender {
                name,
                threads,
                decoder: Box::new(peer),
            }
        });
        contenders.collect()
    }
}

struct Peer<'a> {
    library: &'a Library,
    decode: DecodeFn,
    state: *mut c_void,
    job: Job<'a>,
    threads: NonZeroUsize,
}

impl Decode for Peer<'_> {
    fn run(&mut self) -> Result<(), String> {
        let request = Request {
            bytes: self.job.bytes.as_ptr(),
            size: self.job.bytes.len(),
            region: self
                .job
                .region
                .map_or([0; 4], |r| [r.x, r.y, r.width, r.height]),
            reduce: self.job.reduce.into(),
            threads: self.threads.get() as u32,
            planar: self.job.planar,
        };
        // SAFETY: `state` came from `peer_new`, and the request's bytes outlive the call.
        let decoded = (0..self.job.batch).all(|_| unsafe { (self.decode)(self.state, &request) });
        decoded.then_some(()).ok_or_else(String::new)
    }

    fn pixels(&self) -> Vec<u8> {
        let mut size = 0;
        // SAFETY: the call gives `size` bytes that `state` owns, or null if there are none.
        unsafe {
            let pixels = (self.library.pixels)(self.state, &mut size);
            if pixels.is_null() {
                Vec::new()
            } else {
                slice::from_raw_parts(pixels, size).to_vec()
            }
        }
    }
}

impl Drop for Peer<'_> {
    fn drop(&mut self) {
        // SAFETY: `state` came from `peer_new` and is not used again.
        unsafe { (self.library.delete)(self.state) }
    }
}
