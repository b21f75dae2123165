//! Text files: UTF-8, unless a byte order mark says UTF-16.
//!
//! No other encoding is guessed, since a wrong guess changes an id or a password. Bytes that are not UTF-8 become
//! U+FFFD. That does no harm in a comment or an unused column, so the caller asks [`is_garbled`] of what it uses.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{Code, Error, Result};

/// The way out for an id or a setting that [`is_garbled`].
pub const SAVE_AS_UTF_8: &str =
    "save the file as UTF-8 text; `iconv -f WINDOWS-1252 -t UTF-8 FILE` converts one from that encoding";

/// Whether `text` came from bytes that are not UTF-8 text: it holds U+FFFD or a stray control character.
pub fn is_garbled(text: &str) -> bool {
    text.contains(|letter: char| letter == '\u{fffd}' || (letter.is_control() && !"\t\r\n".contains(letter)))
}

/// What a message calls the file.
pub fn name(path: &Path) -> String {
    if is_stdin(path) { "standard input".into() } else { path.display().to_string() }
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// The whole of a file, or of standard input for `-`.
pub fn read(path: &Path, max_bytes: u64) -> Result<String> {
    let read = || {
        let mut bytes = Vec::new();
        open(path)?.take(max_bytes.saturating_add(1)).read_to_end(&mut bytes).map_err(unreadable)?;
        if bytes.len() as u64 > max_bytes {
            return Err(Error::invalid(Code::File, format!("it is over the limit of {max_bytes} bytes")));
        }
        io::read_to_string(decoded(&bytes[..])).map_err(unreadable)
    };
    read().map_err(|error| error.within(name(path)))
}

/// `bytes` as a stream of valid UTF-8, without its byte order mark.
pub fn decoded(bytes: impl Read) -> impl BufRead {
    BufReader::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(bytes))
}

/// The bytes of a file, or of standard input for `-`. The caller puts the file's [`name`] on errors.
pub fn open(path: &Path) -> Result<Box<dyn Read>> {
    if !is_stdin(path) {
        return Ok(Box::new(File::open(path).map_err(unreadable)?));
    }
    if io::stdin().is_terminal() {
        return Err(Error::invalid(Code::File, "it is a terminal").with_hint("pipe the text in, or name a file"));
    }
    Ok(Box::new(io::stdin()))
}

/// An error from reading a file.
pub fn unreadable(cause: io::Error) -> Error {
    Error::invalid(Code::File, format!("cannot be read: {cause}")).caused_by(cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text_of(bytes: &[u8]) -> String {
        io::read_to_string(decoded(bytes)).unwrap()
    }

    #[test]
    fn a_byte_order_mark_names_the_encoding() {
        let marked = "\u{feff}id,café €\r\n";
        let utf_16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect::<Vec<_>>();
        for file in [marked[3..].into(), marked.into(), utf_16(u16::to_le_bytes), utf_16(u16::to_be_bytes)] {
            assert_eq!(text_of(&file), "id,café €\r\n");
        }
    }

    #[test]
    fn a_bad_byte_garbles_only_its_own_place() {
        let text = text_of(b"# caf\xe9\npassword=caf\xc3\xa9");
        let (comment, setting) = text.split_once('\n').unwrap();
        assert!(is_garbled(comment));
        assert_eq!((setting, is_garbled(setting)), ("password=café", false));
        assert!(is_garbled(&text_of(b"i\0d\0")));
    }

    #[test]
    fn errors_name_the_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("ids.txt");
        assert!(read(&path, 4).unwrap_err().to_string().contains("ids.txt: cannot be read"));
        std::fs::write(&path, "12345").unwrap();
        assert!(read(&path, 4).unwrap_err().to_string().contains("ids.txt: it is over the limit of 4 bytes"));
        assert_eq!(read(&path, 5).unwrap(), "12345");
    }
}
