//! The zigzag varints of the record format.

#[inline(always)]
pub fn read(bytes: &mut &[u8]) -> Option<i64> {
    read_zigzag(bytes).map(|raw| (raw >> 1) as i64 ^ -((raw & 1) as i64))
}

#[inline(always)]
fn read_zigzag(bytes: &mut &[u8]) -> Option<u64> {
    Some(match **bytes {
        [first, ref rest @ ..] if first < 0x80 => {
            *bytes = rest;
            u64::from(first)
        }
        [first, second, ref rest @ ..] if second < 0x80 => {
            *bytes = rest;
            u64::from(first & 0x7f) | u64::from(second) << 7
        }
        _ => read_long(bytes)?,
    })
}

#[inline(always)]
fn read_long(bytes: &mut &[u8]) -> Option<u64> {
    let mut raw = 0;
    for (index, &byte) in bytes.iter().take(10).enumerate() {
        raw |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            *bytes = &bytes[index + 1..];
            return Some(raw);
        }
    }
    None
}

/// `None` if the length is malformed, and `Some(None)` for Kafka's null, which is -1.
#[inline(always)]
pub fn read_length(bytes: &mut &[u8]) -> Option<Option<usize>> {
    match read_zigzag(bytes)? {
        raw if raw % 2 == 0 => usize::try_from(raw / 2).ok().map(Some),
        raw => (raw == zigzag(-1)).then_some(None),
    }
}

/// A length and that many bytes, with the same meanings.
#[inline(always)]
pub fn read_bytes<'a>(bytes: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match read_length(bytes)? {
        None => Some(None),
        Some(length) => bytes.split_off(..length).map(Some),
    }
}

#[inline(always)]
fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

#[inline(always)]
pub fn size(value: i64) -> usize {
    match zigzag(value) {
        raw @ ..0x4000 => 1 + usize::from(raw >= 0x80),
        raw => (raw.ilog2() / 7 + 1) as usize,
    }
}

#[inline(always)]
pub fn write(out: &mut Vec<u8>, value: i64) {
    let mut raw = zigzag(value);
    while raw >= 0x80 {
        out.push(raw as u8 | 0x80);
        raw >>= 7;
    }
    out.push(raw as u8);
}

/// An encoded value of up to four bytes.
#[derive(Clone, Copy)]
pub struct Short {
    word: u32,
    pub size: usize,
}

impl Short {
    #[inline(always)]
    pub fn of(value: i64) -> Option<Self> {
        let raw = zigzag(value);
        // Adding bits to themselves moves them up by one, which makes way for the flag of the byte below.
        let spread = |word: u64, from_bit: u32| word + (word >> from_bit << from_bit);
        let (word, size) = match raw {
            ..0x80 => (raw, 1),
            0x80..0x4000 => (spread(raw, 7) | 0x80, 2),
            0x4000..0x20_0000 => (spread(spread(raw, 7), 15) | 0x8080, 3),
            0x20_0000..0x1000_0000 => (spread(spread(spread(raw, 7), 15), 23) | 0x80_8080, 4),
            _ => return None,
        };
        Some(Self { word: word as u32, size })
    }

    /// Writes four bytes, with zeros after its own. Returns where its own end.
    #[inline(always)]
    pub fn put(self, out: &mut [u8], at: usize) -> usize {
        out[at..at + 4].copy_from_slice(&self.word.to_le_bytes());
        at + self.size
    }
}

#[inline]
pub fn bytes_size(bytes: Option<&[u8]>) -> usize {
    bytes.map_or(1, |bytes| size(bytes.len() as i64) + bytes.len())
}

#[inline]
pub fn write_bytes(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    write(out, bytes.map_or(-1, |bytes| bytes.len() as i64));
    out.extend_from_slice(bytes.unwrap_or_default());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_round_trips_at_its_stated_size() {
        let edges = (0..63).flat_map(|bit| [(1i64 << bit) - 1, 1 << bit, -(1 << bit), -(1 << bit) - 1]);
        for value in edges.chain([i64::MIN, i64::MAX]) {
            let mut out = Vec::new();
            write(&mut out, value);
            assert_eq!(out.len(), size(value), "{value}");
            let short = Short::of(value).map(|short| short.word.to_le_bytes()[..short.size].to_vec());
            assert_eq!(short, (out.len() <= 4).then(|| out.clone()), "{value}");
            let length = if value == -1 { Some(None) } else { usize::try_from(value).ok().map(Some) };
            assert_eq!(read_length(&mut &out[..]), length, "{value}");
            let mut rest = &out[..];
            assert_eq!((read(&mut rest), rest.len()), (Some(value), 0));
            assert_eq!(read(&mut &out[..out.len() - 1]), None);
        }
    }
}
