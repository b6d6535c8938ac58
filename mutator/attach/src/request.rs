//! A tool's request: the protocol's version, a command and three arguments, each ended by a zero byte.

use std::io::{self, BufRead};

/// The status that answers a request of another version.
pub const BAD_VERSION: i32 = 101;
const MAX_BYTES: u64 = 64 << 10;

#[derive(Debug, PartialEq, Eq)]
pub struct Request {
    pub command: String,
    pub arguments: [String; 3],
}

impl Request {
    /// `None` if it is of another version.
    pub fn read(input: impl BufRead) -> io::Result<Option<Request>> {
        let mut input = input.take(MAX_BYTES);
        let mut next = || {
            let mut bytes = Vec::new();
            input.read_until(0, &mut bytes)?;
            let text = bytes.strip_suffix(&[0]).ok_or(io::ErrorKind::UnexpectedEof)?;
            io::Result::Ok(String::from_utf8_lossy(text).into_owned())
        };
        if next()? != "1" {
            return Ok(None);
        }
        Ok(Some(Request { command: next()?, arguments: [next()?, next()?, next()?] }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_request_of_version_one_is_taken() {
        let whole = b"1\0jcmd\0GC.run\0\0\0";
        let expected = Request { command: "jcmd".into(), arguments: ["GC.run", "", ""].map(String::from) };
        assert_eq!(Request::read(&whole[..]).unwrap(), Some(expected));
        assert!((0..whole.len()).all(|length| Request::read(&whole[..length]).is_err()));
        assert_eq!(Request::read(&b"2\0"[..]).unwrap(), None);
        assert!(Request::read(io::BufReader::new(io::repeat(b'1'))).is_err());
    }
}
