//! The zigzag varints of the record format.

#[inline(always)]
pub fn read(bytes: &mut &[u8]) -> Option<i64> {
    let raw = match **bytes {
        [first, ref rest @ ..] if first < 0x80 => {
            *bytes = rest;
            u64::from(first)
        }
        [first, second, ref rest @ ..] if second < 0x80 => {
            *bytes = rest;
            u64::from(first & 0x7f) | u64::from(second) << 7
        }
        _ => read_long(bytes)?,
    };
    Some((raw >> 1) as i64 ^ -((raw & 1) as i64))
}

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

/// A length and that many bytes: `None` if they are malformed, and `Some(None)` for Kafka's null.
#[inline(always)]
pub fn read_bytes<'a>(bytes: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match read(bytes)? {
        -1 => Some(None),
        length => bytes.split_off(..usize::try_from(length).ok()?).map(Some),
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
            let mut rest = &out[..];
            assert_eq!((read(&mut rest), rest.len()), (Some(value), 0));
            assert_eq!(read(&mut &out[..out.len() - 1]), None);
        }
    }
}
