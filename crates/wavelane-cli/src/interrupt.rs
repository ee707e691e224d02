//! Puts off Ctrl-C and its kin while temporary files exist, so that none is left behind.
//!
//! With no such file a signal ends the process at once, even in a blocked read or write. The usual
//! crates for this start a thread, or catch signals that `nohup` told us to ignore.
#![allow(unsafe_code)]

use std::{
    ffi::c_int,
    io,
    sync::atomic::{AtomicI32, AtomicUsize, Ordering::SeqCst},
};

static CAUGHT: AtomicI32 = AtomicI32::new(0);
static DELAYS: AtomicUsize = AtomicUsize::new(0);

pub fn install() {
    let signals = [
        libc::SIGINT,
        libc::SIGTERM,
        #[cfg(unix)]
        libc::SIGHUP,
    ];
    for signal in signals {
        // SAFETY: the handler uses only atomics, `signal` and `raise`, all async-signal-safe.
        unsafe {
            if libc::signal(signal, handle as *const () as libc::sighandler_t) == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
    }
    // A write past `ulimit -f` then fails like any other.
    // SAFETY: ignoring a signal runs none of our code.
    #[cfg(unix)]
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
}

/// Whether work should stop, so that every [`Delay`] is dropped.
pub fn requested() -> bool {
    CAUGHT.load(SeqCst) != 0
}

/// While one exists, a signal waits. It takes effect when the last is dropped.
pub struct Delay(());

impl Delay {
    pub fn new() -> io::Result<Self> {
        DELAYS.fetch_add(1, SeqCst);
        let delay = Self(());
        if requested() {
            Err(io::ErrorKind::Interrupted.into())
        } else {
            Ok(delay)
        }
    }
}

impl Drop for Delay {
    fn drop(&mut self) {
        DELAYS.fetch_sub(1, SeqCst);
        end_if_due();
    }
}

extern "C" fn handle(signal: c_int) {
    CAUGHT.store(signal, SeqCst);
    end_if_due();
}

/// Dying of the signal itself, not exiting, is what makes a shell stop its loop.
fn end_if_due() {
    let signal = CAUGHT.load(SeqCst);
    if signal != 0 && DELAYS.load(SeqCst) == 0 {
        // SAFETY: the default action runs none of our code.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}
