//! Range requests (RFC 9110, section 14), with replies that are checked and errors fit to show.

use std::{
    io::{self, ErrorKind, Read},
    ops::Range,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use ureq::{
    Agent, BodyReader,
    http::{HeaderValue, StatusCode, Uri, header},
    tls::{RootCerts, TlsConfig},
};

use super::CONNECTIONS;

/// A request is tried this many times, with a pause that starts at the first and then triples.
const TRIES: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(50);

/// How long a server may be silent.
const TIMEOUT: Duration = Duration::from_secs(20);

/// A URL without what may be secret: the user name, password, query and fragment.
pub fn public_url(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    let address = rest.split(['?', '#']).next().unwrap_or_default();
    // A password that was not escaped can hold anything, so unless the URL is sound, all before
    // the last @ goes.
    let is_sound = url.parse::<Uri>().is_ok_and(|uri| has_sound_host(&uri));
    let address = match address.split_once('/') {
        Some((authority, _)) if is_sound => &address[authority.rfind('@').map_or(0, |at| at + 1)..],
        _ => rest
            .rsplit('@')
            .next()
            .and_then(|rest| rest.split(['?', '#']).next())
            .unwrap_or_default(),
    };
    format!("{scheme}://{address}")
}

/// In `http://user:pass/word@host`, the host seems to be `user`, with a port that is no number.
fn has_sound_host(uri: &Uri) -> bool {
    uri.authority().is_some_and(|authority| {
        authority.port().is_some() || authority.as_str().ends_with(authority.host())
    })
}

pub struct Server {
    agent: Agent,
    uri: Uri,
    /// What the first reply said of the file.
    version: OnceLock<Version>,
    takes_ranges: AtomicBool,
}

struct Version {
    size: Option<u64>,
    tag: Option<HeaderValue>,
    modified: Option<HeaderValue>,
}

/// A reply's bytes, as they come.
pub struct Reply {
    pub body: BodyReader<'static>,
    /// The part of the file that is still to come. It may start before the part asked for.
    pub range: Range<u64>,
    /// The size of the file, if it is stated.
    pub size: Option<u64>,
    /// How long the reply took to begin.
    pub delay: Duration,
}

impl Reply {
    /// Reads at least one byte.
    pub fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = (self.range.end - self.range.start).min(buffer.len() as u64) as usize;
        let count = self
            .body
            .read(&mut buffer[..length])
            .map_err(|error| describe(error.into()))?;
        if count == 0 {
            return Err(io::Error::new(
                ErrorKind::UnexpectedEof,
                "the server's reply is cut short",
            ));
        }
        self.range.start += count as u64;
        if self.range.is_empty() {
            // Seeing the end frees the connection for another request.
            let _ = self.body.read(&mut [0]);
        }
        Ok(count)
    }
}

impl Server {
    pub fn new(url: &str) -> io::Result<Self> {
        let is_web =
            |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")) && has_sound_host(uri);
        let uri: Uri = url.parse().ok().filter(is_web).ok_or_else(|| {
            io::Error::new(
                ErrorKind::InvalidInput,
                "not a valid http or https URL; spaces and the like need escaping",
            )
        })?;
        #[allow(
            deprecated,
            reason = "the default provider, aws-lc, takes minutes to build"
        )]
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .https_only(uri.scheme_str() == Some("https"))
            .http_status_as_error(false)
            .accept_encoding("identity")
            .user_agent(concat!("wavelane/", env!("CARGO_PKG_VERSION")))
            .max_idle_connections(2 * CONNECTIONS)
            .max_idle_connections_per_host(CONNECTIONS)
            .timeout_connect(Some(TIMEOUT))
            .timeout_per_read(Some(TIMEOUT))
            .timeout_per_write(Some(TIMEOUT));
        Ok(Self {
            agent: config.build().into(),
            uri,
            version: OnceLock::new(),
            takes_ranges: AtomicBool::new(true),
        })
    }

    /// Whether every reply so far has been to the range asked for.
    pub fn takes_ranges(&self) -> bool {
        self.takes_ranges.load(Ordering::Relaxed)
    }

    /// Does something again after a failure that may pass.
    pub fn retry<T>(&self, mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        use ErrorKind::*;
        for tries in 0..TRIES - 1 {
            match attempt() {
                Err(error)
                    if matches!(
                        error.kind(),
                        ConnectionRefused
                            | ConnectionReset
                            | ConnectionAborted
                            | BrokenPipe
                            | UnexpectedEof
                            | TimedOut
                            | ResourceBusy
                    ) =>
                {
                    std::thread::sleep(FIRST_PAUSE * 3_u32.pow(tries))
                }
                outcome => return outcome,
            }
        }
        attempt()
    }

    /// Asks for a range that is not empty. The reply holds at least its first byte, if the file does.
    pub fn get(&self, wanted: Range<u64>) -> io::Result<Reply> {
        let began = Instant::now();
        let request = self.agent.get(&self.uri).header(
            header::RANGE,
            format!("bytes={}-{}", wanted.start, wanted.end - 1),
        );
        let (head, body) = request.call().map_err(describe)?.into_parts();
        let invalid = |what: &str| Err(io::Error::new(ErrorKind::InvalidData, what));
        let stated = head
            .headers
            .get(header::CONTENT_RANGE)
            .and_then(|value| value.to_str().ok());
        let (range, size) = match head.status {
            StatusCode::OK => {
                self.takes_ranges.store(false, Ordering::Relaxed);
                (
                    0..body.content_length().unwrap_or(u64::MAX),
                    body.content_length(),
                )
            }
            StatusCode::PARTIAL_CONTENT => match stated.and_then(content_range) {
                Some((range, size)) if range.contains(&wanted.start) => (range, Some(size)),
                _ => return invalid("the server's reply is not to the range asked for"),
            },
            // The file is empty, or has become shorter.
            StatusCode::RANGE_NOT_SATISFIABLE => (0..0, Some(0)),
            status => return Err(refusal(status)),
        };
        if head
            .headers
            .get(header::CONTENT_ENCODING)
            .is_some_and(|coding| coding != "identity")
        {
            return invalid("the server compresses the file, so its parts cannot be read");
        }
        let (tag, modified) = (
            head.headers.get(header::ETAG),
            head.headers.get(header::LAST_MODIFIED),
        );
        let first = self.version.get_or_init(|| Version {
            size,
            tag: tag.cloned(),
            modified: modified.cloned(),
        });
        // Mirrors of one file have its tag, and dates of their own.
        let is_same = match (&first.tag, tag) {
            (Some(first), Some(tag)) => first == tag,
            _ => first.modified.as_ref() == modified,
        };
        if !is_same || size.is_some() && size != first.size {
            return invalid("the file changed on the server while it was being read");
        }
        Ok(Reply {
            body: body.into_reader(),
            range,
            size,
            delay: began.elapsed(),
        })
    }
}

/// The range and the file's size in `bytes 0-99/1000`.
fn content_range(value: &str) -> Option<(Range<u64>, u64)> {
    let (range, size) = value.strip_prefix("bytes ")?.split_once('/')?;
    let (first, last) = range.split_once('-')?;
    let (first, last, size): (u64, u64, u64) =
        (first.parse().ok()?, last.parse().ok()?, size.parse().ok()?);
    (first <= last && last < size && size <= i64::MAX as u64).then(|| (first..last + 1, size))
}

fn refusal(status: StatusCode) -> io::Error {
    let kind = match status.as_u16() {
        404 | 410 => ErrorKind::NotFound,
        401 | 403 => ErrorKind::PermissionDenied,
        408 | 429 | 500 | 502..=504 => ErrorKind::ResourceBusy,
        _ => ErrorKind::Other,
    };
    io::Error::new(kind, format!("the server answers {status}"))
}

/// Only errors that cannot quote a URL keep their own words.
fn describe(error: ureq::Error) -> io::Error {
    use ureq::Error::*;
    let (kind, what) = match error {
        Io(error) if error.kind() == ErrorKind::UnexpectedEof => {
            (error.kind(), "the server's reply is cut short")
        }
        Io(error) => return error,
        Rustls(error) => return io::Error::other(error),
        Timeout(_) => (ErrorKind::TimedOut, "the server does not answer"),
        HostNotFound => (ErrorKind::NotFound, "the host is not found"),
        ConnectionFailed => (ErrorKind::ConnectionRefused, "the server cannot be reached"),
        InvalidProxyUrl | ConnectProxyFailed(_) => (ErrorKind::Other, "the proxy cannot be used"),
        RequireHttpsOnly(_) => (ErrorKind::Other, "the server redirects from https to http"),
        TooManyRedirects | RedirectFailed | BadUri(_) => {
            (ErrorKind::Other, "the server's redirection leads nowhere")
        }
        _ => (
            ErrorKind::InvalidData,
            "the server's reply is not valid HTTP",
        ),
    };
    io::Error::new(kind, what)
}
