//! Bytes into batches. Anything left over or out of place is an error.

use std::io::{self, ErrorKind::UnexpectedEof};

use bytes::Buf;

use super::{Batch, CONTROL, Codec, DELETE_HORIZON, HEADER_BYTES, LOG_APPEND_TIME, Record, TRANSACTIONAL};

impl Batch {
    /// Reads whole batches laid end to end.
    pub fn decode_all(mut bytes: &[u8]) -> io::Result<Vec<Self>> {
        let mut batches = Vec::new();
        while !bytes.is_empty() {
            let length = bytes.get(8..12).ok_or(UnexpectedEof)?.get_u32() as usize;
            let (batch, rest) = bytes.split_at_checked(12 + length).ok_or(UnexpectedEof)?;
            batches.push(Self::decode(batch)?);
            bytes = rest;
        }
        Ok(batches)
    }

    /// Reads exactly one batch.
    pub fn decode(bytes: &[u8]) -> io::Result<Self> {
        let (mut header, payload) = bytes.split_at_checked(HEADER_BYTES).ok_or(UnexpectedEof)?;
        let base_offset = header.get_i64();
        require(header.get_u32() as usize == bytes.len() - 12, "the length is not that of one batch")?;
        let leader_epoch = header.get_i32();
        require(header.get_i8() == 2, "the magic is not 2")?;
        require(header.get_u32() == crc32c::crc32c(&bytes[21..]), "the checksum is wrong")?;
        let attributes = header.get_i16();
        let last_offset_delta = header.get_i32();
        let base_timestamp = header.get_i64();
        let mut batch = Self {
            base_offset,
            last_offset_delta,
            leader_epoch,
            codec: Codec::detect(attributes & 7, payload)?,
            log_append_time: attributes & LOG_APPEND_TIME != 0,
            transactional: attributes & TRANSACTIONAL != 0,
            control: attributes & CONTROL != 0,
            delete_horizon: (attributes & DELETE_HORIZON != 0).then_some(base_timestamp),
            max_timestamp: header.get_i64(),
            producer_id: header.get_i64(),
            producer_epoch: header.get_i16(),
            base_sequence: header.get_i32(),
            records: Vec::new(),
        };
        let plain = batch.codec.decompress(payload)?;
        let mut rest = &plain[..];
        for _ in 0..header.get_i32() {
            batch.records.push(record(&mut rest, base_timestamp)?);
        }
        require(rest.is_empty(), "bytes follow the last record")?;
        Ok(batch)
    }
}

fn record(input: &mut &[u8], base_timestamp: i64) -> io::Result<Record> {
    let body = &mut nullable(input)?.ok_or_else(|| io::Error::other("a record's length is negative"))?;
    require(body.try_get_u8()? == 0, "a record has attributes")?;
    let mut record = Record {
        timestamp: base_timestamp.wrapping_add(varint(body)?),
        offset_delta: varint(body)?.try_into().map_err(io::Error::other)?,
        key: nullable(body)?.map(<[u8]>::to_vec),
        value: nullable(body)?.map(<[u8]>::to_vec),
        headers: Vec::new(),
    };
    for _ in 0..varint(body)? {
        let name = nullable(body)?.ok_or_else(|| io::Error::other("a header's name is null"))?;
        record.headers.push((name.to_vec(), nullable(body)?.map(<[u8]>::to_vec)));
    }
    require(body.is_empty(), "bytes follow the last header")?;
    Ok(record)
}

fn nullable<'a>(input: &mut &'a [u8]) -> io::Result<Option<&'a [u8]>> {
    let Ok(length) = usize::try_from(varint(input)?) else { return Ok(None) };
    Ok(Some(input.split_off(..length).ok_or(UnexpectedEof)?))
}

fn varint(input: &mut &[u8]) -> io::Result<i64> {
    let mut zigzag = 0u64;
    for shift in (0..64).step_by(7) {
        let byte = input.try_get_u8()?;
        zigzag |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
        }
    }
    Err(io::Error::other("a varint is too long"))
}

fn require(holds: bool, otherwise: &str) -> io::Result<()> {
    if holds { Ok(()) } else { Err(io::Error::other(otherwise)) }
}
