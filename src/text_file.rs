//! Text files as people save them: UTF-8 or UTF-16, with or without a byte order mark, or Windows-1252.
//!
//! [`read`] takes a small file whole, and [`TextReader`] streams a large one. Line ends are left as they are.

use std::fs::File;
use std::io::{self, BufRead, IsTerminal, Read};
use std::path::Path;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::{Error, Result};

const CODE: &str = "file";
const SNIFFED_BYTES: usize = 1024;
const BLOCK_BYTES: u64 = 64 << 10;
const BROKEN_UTF_16: &str = "it starts as UTF-16, and is cut short or goes on in another encoding";

/// Files that get handed over in place of text: how each starts, what it is, and the way out.
const NOT_TEXT: &[(&[u8], &str, &str)] = &[
    (b"PK\x03\x04", "a spreadsheet (.xlsx, .ods) or a zip archive", "save it as CSV or plain text, or unpack it"),
    (b"\xd0\xcf\x11\xe0", "an Excel 97 spreadsheet (.xls) or another Office file", "save it as CSV or plain text"),
    (b"\x1f\x8b", "compressed with gzip", "unpack it with gunzip"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd", "unpack it with unzstd"),
    (b"\xfd7zXZ\0", "compressed with xz", "unpack it with unxz"),
    (b"BZh91AY&SY", "compressed with bzip2", "unpack it with bunzip2"),
    (b"PAR1\x15", "a Parquet file", "export it as CSV"),
    (b"Obj\x01", "an Avro container file", "export it as CSV or JSON Lines"),
    (b"SQLite format 3\0", "an SQLite database", "export it as CSV"),
    (b"%PDF-", "a PDF document", "save it as plain text"),
    (b"{\\rtf1", "a Rich Text document", "save it as plain text"),
    (b"\xff\xfe\0\0", "in UTF-32", "save it as UTF-8"),
    (b"\0\0\xfe\xff", "in UTF-32", "save it as UTF-8"),
];

/// What a message calls the file.
pub fn name(path: &Path) -> String {
    if is_stdin(path) { "standard input".into() } else { path.display().to_string() }
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// The whole of a file, or of standard input for `-`.
pub fn read(path: &Path, limit_bytes: u64) -> Result<String> {
    let read = || {
        let mut bytes = Vec::new();
        open(path)?.take(limit_bytes.saturating_add(1)).read_to_end(&mut bytes).map_err(unreadable)?;
        if bytes.len() as u64 > limit_bytes {
            return Err(Error::invalid(CODE, format!("it is over the limit of {limit_bytes} bytes")));
        }
        decode(bytes)
    };
    read().map_err(|error| error.within(name(path)))
}

/// The text in `bytes`, without its byte order mark. What is neither UTF-16 nor valid UTF-8 is taken as Windows-1252.
pub fn decode(mut bytes: Vec<u8>) -> Result<String> {
    let (encoding, mark_bytes) = sniff(&bytes)?;
    bytes.drain(..mark_bytes);
    if encoding != UTF_8 {
        let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes);
        return text.map(Into::into).ok_or_else(|| Error::invalid(CODE, BROKEN_UTF_16).with_hint("save it as UTF-8"));
    }
    if bytes.contains(&0) {
        return Err(binary());
    }
    Ok(String::from_utf8(bytes).unwrap_or_else(|not| WINDOWS_1252.decode_without_bom_handling(not.as_bytes()).0.into()))
}

fn open(path: &Path) -> Result<Box<dyn Read>> {
    if !is_stdin(path) {
        return Ok(Box::new(File::open(path).map_err(unreadable)?));
    }
    if io::stdin().is_terminal() {
        return Err(Error::invalid(CODE, "it is a terminal").with_hint("pipe the text in, or name a file"));
    }
    Ok(Box::new(io::stdin()))
}

/// An error from reading a file or a [`TextReader`].
pub fn unreadable(cause: io::Error) -> Error {
    Error::invalid(CODE, format!("cannot be read: {cause}"))
}

fn binary() -> Error {
    Error::invalid(CODE, "it has NUL bytes in it, as a binary file does")
        .with_hint(r"check the path; if the file is text, save it as UTF-8, or take them out with tr -d '\0'")
}

/// The encoding, and the length of the byte order mark.
fn sniff(bytes: &[u8]) -> Result<(&'static Encoding, usize)> {
    let head = &bytes[..bytes.len().min(SNIFFED_BYTES)];
    if let Some((_, what, way_out)) = NOT_TEXT.iter().find(|(start, ..)| head.starts_with(start)) {
        return Err(Error::invalid(CODE, format!("it is {what}, and cannot be read as text")).with_hint(*way_out));
    }
    if let Some(marked) = Encoding::for_bom(head) {
        return Ok(marked);
    }
    if !head.contains(&0) {
        return Ok((UTF_8, 0));
    }
    let is_mostly_ascii = |unit: fn([u8; 2]) -> u16| {
        let units = || head.as_chunks().0.iter().map(|pair| unit(*pair));
        let ascii = units().filter(|unit| matches!(unit, 9 | 10 | 13 | 32..127)).count();
        ascii * 4 > head.len() && units().all(|unit| unit >= 9)
    };
    match (is_mostly_ascii(u16::from_le_bytes), is_mostly_ascii(u16::from_be_bytes)) {
        (true, _) => Ok((UTF_16LE, 0)),
        (_, true) => Ok((UTF_16BE, 0)),
        _ => Err(binary()),
    }
}

/// A file of any size as a stream of valid UTF-8.
///
/// A stream cannot go back, so only those bytes that are not UTF-8 are taken as Windows-1252. That also reads a log
/// to which several programs wrote.
pub struct TextReader<R = Box<dyn Read>> {
    source: R,
    utf_16: Option<Decoder>,
    /// Read, and not yet decoded.
    raw: Vec<u8>,
    text: String,
    consumed: usize,
    ended: bool,
    fell_back: bool,
}

impl TextReader {
    /// Opens a file, or standard input for `-`. The caller puts the file's [`name`] on errors.
    pub fn open(path: &Path) -> Result<Self> {
        Self::new(open(path)?)
    }
}

impl<R: Read> TextReader<R> {
    pub fn new(mut source: R) -> Result<Self> {
        let mut raw = Vec::new();
        source.by_ref().take(BLOCK_BYTES).read_to_end(&mut raw).map_err(unreadable)?;
        let (encoding, mark_bytes) = sniff(&raw)?;
        raw.drain(..mark_bytes);
        let utf_16 = (encoding != UTF_8).then(|| encoding.new_decoder_without_bom_handling());
        Ok(Self { source, utf_16, raw, text: String::new(), consumed: 0, ended: false, fell_back: false })
    }

    /// Whether any byte so far was taken as Windows-1252, which is a guess.
    pub fn fell_back(&self) -> bool {
        self.fell_back
    }

    fn decode_block(&mut self) -> io::Result<()> {
        self.text.clear();
        self.consumed = 0;
        self.ended = self.source.by_ref().take(BLOCK_BYTES).read_to_end(&mut self.raw)? == 0;
        if let Some(decoder) = &mut self.utf_16 {
            self.text.reserve(self.raw.len() * 2 + 16);
            let (result, _) = decoder.decode_to_string_without_replacement(&self.raw, &mut self.text, self.ended);
            self.raw.clear();
            return if result == DecoderResult::InputEmpty { Ok(()) } else { Err(io::Error::other(BROKEN_UTF_16)) };
        }
        let mut rest = &self.raw[..];
        while !rest.is_empty() {
            let (valid, invalid) = rest.split_at(Encoding::utf8_valid_up_to(rest));
            self.text.push_str(str::from_utf8(valid).map_err(io::Error::other)?);
            rest = invalid;
            // The next block may complete the character.
            if rest.is_empty() || (rest.len() < 4 && !self.ended) {
                break;
            }
            self.text.push_str(&WINDOWS_1252.decode_without_bom_handling(&rest[..1]).0);
            (rest, self.fell_back) = (&rest[1..], true);
        }
        self.raw.drain(..self.raw.len() - rest.len());
        Ok(())
    }
}

impl<R: Read> BufRead for TextReader<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.consumed == self.text.len() && !self.ended {
            self.decode_block()?;
        }
        Ok(&self.text.as_bytes()[self.consumed..])
    }

    fn consume(&mut self, bytes: usize) {
        self.consumed += bytes;
    }
}

impl<R: Read> Read for TextReader<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let bytes = self.fill_buf()?.read(out)?;
        self.consume(bytes);
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn streamed(bytes: &[u8]) -> Result<String> {
        io::read_to_string(TextReader::new(bytes)?).map_err(unreadable)
    }

    fn utf_16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(bytes).collect()
    }

    #[test]
    fn every_encoding_gives_the_same_text() {
        // Long enough for characters to straddle blocks.
        for text in ["id,café €\r\n".to_owned(), "id,café €\r\n1".repeat(40_000)] {
            let marked = format!("\u{feff}{text}");
            let mut files = vec![text.clone().into_bytes(), marked.clone().into(), WINDOWS_1252.encode(&text).0.into()];
            for order in [u16::to_le_bytes, u16::to_be_bytes] {
                files.extend([utf_16(&text, order), utf_16(&marked, order)]);
            }
            for (number, file) in files.into_iter().enumerate() {
                assert!(streamed(&file).unwrap() == text, "streamed file {number}");
                assert!(decode(file).unwrap() == text, "whole file {number}");
            }
        }
        assert_eq!(streamed(b"").unwrap(), "");
        assert_eq!(streamed(b"caf\xe9").unwrap(), "café");
    }

    #[test]
    fn names_what_is_not_text() {
        for (bytes, what) in [
            (&b"PK\x03\x04\x14\0"[..], "spreadsheet"),
            (b"\x1f\x8b\x08\0", "gzip"),
            (b"\x7fELF\x02\x01\x01\0\0\0\0\0", "binary"),
            (b"\xff\xfea\0b", "cut short"),
        ] {
            for error in [decode(bytes.into()).unwrap_err(), streamed(bytes).unwrap_err()] {
                assert!(error.to_string().contains(what), "{error}");
            }
        }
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
